"""The docs say what is so."""

import re

from harness import SOURCE, Case, program

SAMPLE = SOURCE / "traces/pool-fragile-not-ready.db"
CHUNK = 32 << 20


class Docs(Case):
    def test_the_example_queries(self):
        failed, live, holders = (
            self.query(sql, trace=SAMPLE)
            for sql in re.findall(r"```sql\n(.*?)```", (SOURCE / "docs/traces.md").read_text(), re.S)
        )
        self.assertEqual([row[:4] for row in failed], [(18, "cuMemSetAccess", "NOT_READY", CHUNK)])
        self.assertCountEqual([kind for kind, _, _ in live], ["reservation"] + ["handle", "mapping"] * 3)
        self.assertIn(("pool_grow", "handle", 3, 3 * CHUNK), [(row[0], *row[2:]) for row in holders])

    def test_every_view_is_listed_with_its_columns(self):
        rows = dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", (SOURCE / "docs/traces.md").read_text(), re.M))
        self.record(program("pool_careful"))
        for view in self.column("SELECT name FROM sqlite_master WHERE type = 'view'"):
            listed = re.findall(r"`(\w+)`", rows[view].replace("those", rows["calls"]))
            self.assertCountEqual(listed, self.column("SELECT name FROM pragma_table_info(?)", view))

    def test_the_example_scripts_are_accepted(self):
        for lua in re.findall(r"```lua\n(.*?)```", (SOURCE / "docs/lua.md").read_text(), re.S):
            self.cufault("inject", "-e", lua, "--", program("pool_careful"), status=(0, 1))

    def test_the_pytest_example_is_the_one_that_is_run(self):
        shown = re.search(r"```python\n(.*?)```", (SOURCE / "docs/api.md").read_text(), re.S)[1]
        self.assertIn(shown, (SOURCE / "examples/pytest/test_out_of_memory.py").read_text())

    def test_the_python_package_has_the_same_version(self):
        version = self.cufault("--version").stdout.split()[1]
        self.assertIn(f'version = "{version}"', (SOURCE / "python/pyproject.toml").read_text())

    def test_every_option_is_described(self):
        manual = "".join(page.read_text() for page in (SOURCE / "docs").glob("*.md"))
        for command in re.findall(r"^  (\w+)", self.cufault("--help").stdout, re.M):
            self.assertRegex(manual, f"`cufault {command}[ `]")
            for names in re.findall(r"^  (-[-\w]+)(?:, (-[-\w]+))?", self.cufault(command, "--help").stdout, re.M):
                described = [name for name in names if name and re.search(rf"[`\[ ]{name}(?![-\w])", manual)]
                self.assertTrue(described, f"{command} {names}")

    def test_help_begins_with_a_few_options(self):
        for command in re.findall(r"^  (\w+)", self.cufault("--help").stdout, re.M):
            groups = self.cufault(command, "--help").stdout.split("\n\n")[2:]
            self.assertLessEqual(max(len(re.findall("^  -", group, re.M)) for group in groups), 10, command)

    def test_every_link_leads_somewhere(self):
        for page in (SOURCE / "README.md", SOURCE / "examples/README.md", *(SOURCE / "docs").rglob("*.md")):
            for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name}: {name}")
                titles = re.findall("^#+ (.*)", target.read_text(), re.M) if heading else []
                anchors = [re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-") for title in titles]
                self.assertIn(heading, anchors or [""], f"{page.name}: {name}")
