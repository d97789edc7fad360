"""The .deb and the tarball, unpacked elsewhere; and the comforts of a command line."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

from harness import CUFAULT, PREFIX, SOURCE, Case, needs_plain_build, program
from licences import LINKED_IN, licence_gaps

SAMPLE = SOURCE / "traces/pool-fragile-not-ready.db"

# Upstream's versions, which every revision in the release reaches. They are from dpkg's listings of Ubuntu's images, in
# docs/ubuntu-debug-22.04.md and -24.04.md of github.com/cybozu/ubuntu-base. That a t64 package provides its old name
# is from Debian 13's index, which has the same renames.
UBUNTU = {
    "22.04": "libc6=2.35 libdw1=0.186 libelf1=0.186 libsqlite3-0=3.37.2 libstdc++6=12 libunwind8=1.3.2 libzstd1=1.4.8",
    "24.04": "libc6=2.39 libdw1t64=0.190 libelf1t64=0.190 libsqlite3-0=3.45.1 libstdc++6=14 libunwind8=1.6.2 "
    "libzstd1=1.5.5",
}


def is_debian_12():
    """The manual's promises are about packages that are made there."""
    version = Path("/etc/debian_version")
    return version.exists() and version.read_text().startswith("12.")


@needs_plain_build
class Packages(Case):
    def pack(self, generator, pattern):
        cpack = re.search(r"^CMAKE_CPACK_COMMAND:\w+=(.*)", (PREFIX / "CMakeCache.txt").read_text(), re.M)[1]
        self.execute(cpack, "--config", PREFIX / "CPackConfig.cmake", "-G", generator, "-B", self.folder)
        return next(self.folder.glob(pattern))

    def assert_does_the_job(self, prefix):
        path = f"{prefix}/bin:{prefix}/lib/cufault/examples:{os.environ['PATH']}"
        self.follow_guide(prefix / "share/doc/cufault", "docs/wsl2.md", path)
        self.execute(prefix / "bin/cufault", "sim", "--", program("simulated_libraries"), "launches")
        (self.folder / "empty.c").write_text("int main(void) { return 0; }")
        linked = self.execute("cufault", "build", "--", "cc", "-fuse-ld=bfd", "empty.c", env={"PATH": path})
        self.assertIn("the build made 1", linked.stderr)
        page = (prefix / "share/man/man1/cufault.1").read_text().replace("\\-", "-")
        for command in re.findall(r"^  (\w+)", self.cufault("--help").stdout, re.M):
            described = page.split(f".SS \\&cufault {command}")[1].split(".SS ")[0]
            options = re.findall(r"^  (-[-\w]+)", self.cufault(command, "--help").stdout, re.M)
            self.assertEqual(re.findall(r"^\.TP\n\.B \\&(-[-\w]+)", described, re.M), options)

    def assert_has_licences(self, prefix):
        if shutil.which("dpkg-query"):
            archives = re.findall(r"^CUFAULT_\w+:FILEPATH=.*/(.*\.a)$", (PREFIX / "CMakeCache.txt").read_text(), re.M)
            self.assertEqual(list(licence_gaps(prefix, [*LINKED_IN, *archives])), [])

    def assert_installs_on(self, release, package):
        """dpkg judges the package's needs against a database of what the release has."""
        database = self.folder / release
        database.mkdir()
        with open(database / "status", "w") as status:
            for name, version in (entry.split("=") for entry in UBUNTU[release].split()):
                provides = f"Provides: {name[:-3]} (= {version})\n" if name.endswith("t64") else ""
                print(f"Package: {name}\nVersion: {version}\nStatus: install ok installed", file=status)
                print(f"Architecture: all\nMulti-Arch: foreign\n{provides}", file=status)
        (database / "control").write_text("Source: cufault\n\nPackage: cufault\nArchitecture: any\n")
        needs = self.execute("dpkg-deb", "--show", "--showformat=${Depends}, ${Recommends}", package).stdout
        self.execute("dpkg-checkbuilddeps", "-I", f"--admindir={database}", "-d", needs, database / "control")

    def test_the_tarball_brings_its_libraries(self):
        self.execute("tar", "xf", self.pack("TGZ", "*.tar.gz"))
        prefix = next(self.folder.glob("cufault-*/bin")).parent.rename(self.folder / "moved hère")
        self.assert_does_the_job(prefix)
        for file in ("bin/cufault", "lib/cufault/cufault-replay"):
            found = re.findall(r"(\S+)\.so\S* => (.*) \(", self.execute("ldd", prefix / file).stdout)
            foreign = {name for name, place in found if not place.startswith(str(prefix))}
            self.assertLessEqual(foreign, {"libc", "libm", "libstdc++", "libgcc_s"})
        self.assertTrue((prefix / "lib/cufault/deps/libunwind.so.8").is_file())
        self.assert_has_licences(prefix)

    def test_the_deb_depends_on_them(self):
        if not shutil.which("dpkg-shlibdeps"):
            self.skipTest("needs dpkg-dev")
        package = self.pack("DEB", "*.deb")
        needs = self.execute("dpkg-deb", "--field", package, "Depends").stdout
        self.assertIn("libsqlite3", needs)
        self.assertNotRegex(needs, "cuda|nvidia|cublas|cudnn|nccl")
        if is_debian_12():
            for release in UBUNTU:
                self.assert_installs_on(release, package)
        self.execute("dpkg-deb", "--extract", package, "root")
        self.assertFalse((self.folder / "root/usr/lib/cufault/deps").exists())
        self.assert_does_the_job(self.folder / "root/usr")
        self.assert_has_licences(self.folder / "root/usr")


class Comforts(Case):
    def completions(self, line):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _cufault "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        return self.execute(
            "bash", "-c", script, SOURCE / "packaging/completion.bash", CUFAULT, *line.split(" ")
        ).stdout.split()

    def test_completion(self):
        platforms = sorted(path.stem for path in (SOURCE / "scripts/platforms").glob("*.lua"))
        for line, expected in {
            "bu": ["build"],
            "build --": ["--help"],
            "rep": ["repair", "replay", "report"],
            "record --o": ["--output", "--own"],
            "record --force --dri": ["--drive", "--driver"],
            "replay t.db --pressure ": ["ballast", "limit", "none"],
            "export --format p": ["perfetto"],
            "check --platform ": platforms,
            "record -o ": [],
            "record -- true --o": [],
            "nonsense --": ["--help"],
        }.items():
            self.assertEqual(sorted(self.completions(line)), expected, line)

    def on_terminal(self, *arguments, **env):
        ours, theirs = pty.openpty()
        options = self.popen_options({"TERM": "xterm", "NO_COLOR": None, **env}, stdout=theirs, stderr=theirs)
        said = b""
        with subprocess.Popen([CUFAULT, *arguments], **options), open(ours, "rb", 0) as terminal:
            os.close(theirs)
            with contextlib.suppress(OSError):
                while more := terminal.read(4096):
                    said += more
        return said.decode().replace("\r\n", "\n")

    def test_colour_is_for_terminals_that_want_it(self):
        for arguments in (
            ["check", SAMPLE],
            ["show", SAMPLE],
            ["show", SOURCE / "traces/pool.sweep.db"],
            ["show", "absent.db"],
        ):
            done = self.cufault(*arguments, status=None, env={"TERM": "xterm"})
            plain, coloured = done.stdout + done.stderr, self.on_terminal(*arguments)
            self.assertIn("\x1b[", coloured)
            self.assertEqual(re.sub("\x1b\\[[0-9;]*m", "", coloured), plain)
            self.assertEqual(self.on_terminal(*arguments, NO_COLOR=1), plain)
        self.assertNotIn("\x1b", self.on_terminal("check", "--json", SAMPLE))
