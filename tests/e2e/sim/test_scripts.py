"""Scripts as people write and save them, right and wrong."""

import re

from harness import Case, needs_plain_build, program

RULE = "-- größer als nötig\nfail { call = 'cuMemAlloc', error = 'OOM' }\n"


class Scripts(Case):
    def assert_refused(self, lua, saying):
        with self.subTest(lua):
            (self.folder / "s.lua").write_text(f"\n{lua}")
            self.refused("inject", "s.lua", "--", program("linked"), saying=f"s.lua:2: {saying}")

    def test_wrong_rules_are_refused_with_file_and_line(self):
        rule = "fail {{ call = 'cuMemMap', error = 2, {} }}".format
        for lua, saying in [
            ("fail {", "unexpected symbol near <eof>"),
            ("fial {}", "attempt to call a nil value (global 'fial'); did you mean 'fail'?"),
            ("fail 'cuMemMap'", "fail takes a table"),
            ("fail { 'cuMemMap' }", "fail: every value needs a key"),
            ("fail { error = 2 }", "fail needs 'call'"),
            ("fail { call = 'cuMemMap', error = NOT_READY }", "fail needs 'error'"),
            (
                "defer { call = 'cuMemSetAcess', error = 2 }",
                "defer: unknown call 'cuMemSetAcess'; did you mean 'cuMemSetAccess'?",
            ),
            ("fail { call = '@aloc', error = 2 }", "fail: unknown class '@aloc'; did you mean '@alloc'?"),
            ("fail { call = 'cuNothing*', error = 2 }", "fail: no hooked call matches"),
            (
                "fail { call = 'cuCtxGetDevice', error = 2 }",
                "fail: cuCtxGetDevice is not among the calls that cufault hooks",
            ),
            ("fail { call = {}, error = 2 }", "fail: the list of calls is empty"),
            (
                "fail { call = 'cuMemMap', error = 'OUT_OF_MEMROY' }",
                "fail: unknown error 'OUT_OF_MEMROY'; did you mean 'OUT_OF_MEMORY'?",
            ),
            ("fail { call = 'cuMemMap', error = 0 }", "fail: '0' means success"),
            (rule("time = 2"), "fail: unknown key 'time'; did you mean 'times'?"),
            (rule("nth = 0"), "fail: 'nth' must be a whole number from 1, not 0"),
            (rule("times = 1.5"), "fail: 'times' must be a whole number from 1, or math.huge, not 1.5"),
            (rule("when = true"), "fail: 'when' must be a function"),
            ("error({})", "the script raised an error that is not text"),
        ]:
            self.assert_refused(lua, saying)

    def test_a_script_cannot_reach_outside(self):
        for lua, saying in [
            ("os.execute('touch x')", "scripts may not use os.execute"),
            ("io.popen('touch x')", "scripts may not use io.popen"),
            ("io.open('x', 'w')", "scripts may not write files"),
            ("os.exit(0)", "scripts may not use os.exit"),
            ("assert(load('\\27Lua'))", "attempt to load a binary chunk"),
        ]:
            self.assert_refused(lua, saying)
        self.assertFalse((self.folder / "x").exists())

    def test_a_script_that_runs_away_is_stopped(self):
        self.assert_refused("while true do pcall(function() while true do end end) end", "still running after")
        self.assert_refused(
            "local s = 'x' while true do pcall(function() s = s .. s end) end", "the script needs more than 256 MiB"
        )

    def test_files_as_editors_save_them(self):
        for name, content in [
            ("crlf", RULE.replace("\n", "\r\n").encode()),
            ("bom", RULE.encode("utf-8-sig")),
            ("latin-1", RULE.encode("latin-1")),
            ("shebang", b"#!/usr/bin/env cufault" + RULE[RULE.index("\n") :].encode()),
        ]:
            with self.subTest(name):
                (self.folder / "s.lua").write_bytes(content)
                done = self.cufault("inject", "s.lua", "--", program("linked"))
                self.assertEqual(done.stdout, "2\n")
                self.assertIn("(s.lua:2)", done.stderr)

    def test_a_file_that_is_not_text(self):
        self.refused("inject", program("linked"), "--", program("linked"), saying="is not a Lua script")

    def test_print_goes_to_standard_error_once_in_cufault_and_once_in_the_program(self):
        self.assertEqual(self.steps(RULE + "print('hello', 1)", "alloc:1"), [2])
        self.assertEqual(self.said.count("hello\t1\n"), 2)

    def test_wrong_limits_overrides_and_expectations(self):
        for lua, saying in [
            ("limit { device = '2 GiBs' }", "limit: 'device' must be a size"),
            ("limit { devise = 1 }", "limit: unknown key 'devise'; did you mean 'device'?"),
            ("delay { call = 'cuMemMap' }", "delay needs 'ms'"),
            (
                "fail { call = 'cuMemMap', error = 2, probability = 5 }",
                "fail: 'probability' must be a number from 0 to 1",
            ),
            (
                "defer { call = '@launch', error = 2, deliver = { call = 'cuMemMap' } }",
                "deliver: cuMemMap waits for nothing",
            ),
            ("override { call = 'cuMemGetInfo', set = { fre = 0 } }", "override: 'fre' is not a numeric output"),
            ("expect.no_leak()", "there is no expect.no_leak; did you mean 'no_leaks'?"),
            ("memory()", "memory() is for callbacks"),
            ("require 'nothing'", "require: there is no nothing.lua"),
        ]:
            self.assert_refused(lua, saying)

    def test_a_callback_that_goes_wrong_ends_the_run(self):
        for body, saying in [
            ("while true do end", "-e:2: still running after"),
            ("local s, t = ('x'):rep(1e6), {} for i = 1, 1e9 do t[i] = s .. i end", "-e:2: the script needs more than"),
            ("return 'OOPS'", "-e:2: on: unknown error 'OOPS'"),
        ]:
            with self.subTest(body):
                self.assertEqual(self.steps(f"\non('cuMemAlloc', function() {body} end)", "alloc:1", status=125), [])
                self.assertIn(saying, self.said)

    def test_parameters_take_the_type_of_their_default(self):
        lua = RULE + "print(param('size', 1), param('on', false), param('name', 'x') .. '!', param('unset', 7))"
        self.steps(lua, "alloc:1", "--set", "size=0.5GB", "--set", "on=true", "--set", "name=a'] = \"")
        self.assertIn(f"{1 << 29}\ttrue\ta'] = \"!\t7\n", self.said)
        self.refused("inject", "oom-once", "--set", "nt=2", "--", "true", saying="did you mean 'nth'?")

    @needs_plain_build
    def test_require_finds_neighbours_and_shipped_scripts_from_any_folder(self):
        (self.folder / "tests").mkdir()
        (self.folder / "tests/sizes.lua").write_bytes(b"\xef\xbb\xbfreturn { card = '4M' }\r\n")
        (self.folder / "tests/s.lua").write_text("require 'deferred-oom' limit { device = require('sizes').card }")
        line = f"cd /; '{program('steps')}' total-mib launch:a sync:a"
        self.assertEqual(self.cufault("inject", "tests/s.lua", "--", "sh", "-c", line).stdout.split(), ["4", "0", "2"])

    def test_a_flag_lets_a_script_write(self):
        self.steps(RULE + "io.open('x', 'w'):close()", "alloc:1", "--allow-unsafe")
        self.assertTrue((self.folder / "x").exists())


class Streams(Case):
    def in_callback(self, lua, **options):
        command = ("--", program("doubtful"), "input")
        return self.cufault("inject", "-e", f"on('cuInit', function() {lua} end)", *command, input="a\nb\n", **options)

    def test_a_script_gets_at_none_of_the_programs(self):
        for lua, saying in [
            ("for line in io.lines() do end", "io.lines() without --allow-unsafe"),
            ("io.stdin:read('a')", "the program's io.stdin"),
            ("io.open('/dev/stdin'):read('a')", "it is a pipe or a terminal"),
            ("for line in io.lines('/proc/self/fd/0') do end", "it is a pipe or a terminal"),
            ("io.stdout:write('mine')", "the program's io.stdout"),
            ("io.stderr:setvbuf('full')", "the program's io.stderr"),
            ("io.flush()", "io.flush"),
        ]:
            with self.subTest(lua):
                done = self.in_callback(lua, status=125)
                self.assertRegex(done.stderr, f"-e:1: scripts may not .*{re.escape(saying)}")
                self.assertEqual(done.stdout, "")

    def test_it_may_read_files_and_write_to_standard_error(self):
        (self.folder / "words").write_text("one\ntwo\n")
        done = self.in_callback("for word in io.lines('words') do io.stderr:write(word, 1, '\\n'):flush() end")
        self.assertEqual((done.stdout, done.stderr[:10]), ("2 lines\n", "one1\ntwo1\n"))


@needs_plain_build  # Each takes ten seconds.
class Patterns(Case):
    ENDLESS = "string.rep('a', 200):find(string.rep('.-', 20) .. 'b')"

    def test_one_that_never_ends_in_the_script(self):
        self.refused("inject", "-e", f"\n{self.ENDLESS}", "--", "true", saying="-e:2: still running after 10 s")

    def test_one_that_never_ends_in_a_callback(self):
        lua = f"on('cuInit', function() end)\non('cuMemAlloc', function() {self.ENDLESS} end)"
        self.assertIn(
            "-e:2: still running after 10 s",
            self.cufault("inject", "-e", lua, "--", program("linked"), status=125).stderr,
        )
