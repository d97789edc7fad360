"""Which calls wait for earlier work: the driver, the simulator, the guard and `defer` all give an H200's answers."""

from concurrent.futures import ThreadPoolExecutor

from harness import SANITIZE, SOURCE, Case, needs_gpu, needs_own_faults, program

FACTS = [line.split() for line in (SOURCE / "tests/conformance/waits.h200.txt").read_text().splitlines()]
WAITS = {row: [in_default, in_other] for row, in_default, in_other, _ in FACTS}
RESULTS = {row: [result] for row, _, _, result in FACTS}


def answers_in(text):
    return {line.split()[0]: line.split()[1:] for line in text.splitlines()}


def one_of_each_kind(rows):
    """A row for each call and answer, where a process for every row would take too long."""
    return list({(row.partition(":")[0], *RESULTS[row]): row for row in rows}.values())


class Waits(Case):
    def behind(self, work):
        """A stalled thread looks as if its call had waited, so an unexpected answer is asked again, with patience."""
        answers = answers_in(self.unhooked(program("waits"), work, 20).stdout)
        doubted = [row for row in answers if answers[row] != WAITS.get(row)]
        if 0 < len(doubted) < 10:
            answers.update(answers_in(self.unhooked(program("waits"), work, 2000, *doubted).stdout))
        return answers

    def assert_results(self, rows, run):
        with ThreadPoolExecutor(4) as pool:
            printed = "".join(done.stdout for done in pool.map(run, rows))
        self.assertEqual(answers_in(printed), {row: RESULTS[row] for row in rows})

    def test_behind_a_host_callback(self):
        self.assertEqual(self.behind("callback"), WAITS)

    @needs_gpu
    def test_behind_a_kernel(self):
        self.assertEqual(self.behind("kernel"), WAITS)

    @needs_gpu
    def test_which_report_a_real_fault(self):
        self.assert_results(one_of_each_kind(RESULTS), lambda row: self.execute(program("waits"), "fault", row))

    def test_which_report_a_deferred_one(self):
        lua = "defer { call = '@launch', error = 719, optional = true }"
        rows = one_of_each_kind(RESULTS) if self.is_real or SANITIZE else list(RESULTS)
        self.assert_results(
            rows, lambda row: self.cufault("inject", "-e", lua, "--", program("waits"), "deferred", row)
        )

    def test_an_ordinary_error_passes_a_free_by(self):
        lua = "defer { call = '@launch', error = 'OOM', nth = 1 }"
        rows = ("cuMemFree:device", "cuCtxSynchronize")
        done = self.cufault("inject", "-e", lua, "--", program("waits"), "deferred", *rows, status=99)
        self.assertEqual(done.stdout.split()[:2], ["cuMemFree:device", "0"])
        self.assertIn("cuCtxSynchronize() = 2", done.stderr)

    @needs_own_faults
    def test_which_open_guarded_memory(self):
        done = self.cufault("inject", "-e", "guard_managed()", "--", program("waits"), "guarded")
        self.assertEqual(answers_in(done.stdout), WAITS)
