"""Each expectation holds for a right program, and for no wrong one."""

from harness import LINKAGE, Case, line_of, program

TWICE = "fail { call = 'cuMemSetAccess', error = 'NOT_READY', times = 2 }\n"
ALWAYS = "fail { call = 'cuMemSetAccess', error = 'NOT_READY', times = math.huge }\n"
RETRY = "expect.retry { call = 'cuMemSetAccess', within = 5, backoff = true }\n"


class ExpectCase(Case):
    def judged(self, lua, way, status=1):
        return self.cufault("inject", "-e", lua, "--", program("retrier"), way, status=status).stderr


class Retry(ExpectCase):
    def test_right(self):
        said = self.judged(TWICE + RETRY + "expect.no_leaks() expect.exit(0) expect.fired()", "right", 0)
        self.assertEqual(said.count("held: expect."), 4)

    def test_no_retry_is_shown_with_file_and_line(self):
        said = self.judged(TWICE + RETRY, "no-retry")
        self.assertIn("unmet: expect.retry cuMemSetAccess (-e:2): cuMemSetAccess failed, and its thread never", said)
        self.assertIn(f"in add_chunk (retrier.c:{line_of('tests/programs/retrier.c', 'cuMemSetAccess')})", said)

    def test_no_pause(self):
        lua = TWICE + RETRY.replace("true", "15")
        self.assertIn("and 15", self.judged(lua, "no-pause"))
        self.judged(lua, "right", 0)
        self.judged(TWICE + "expect.retry { call = 'cuMemSetAccess' }", "no-pause", 0)

    def test_a_pause_that_shrinks(self):
        self.assertIn("shrank", self.judged(TWICE + RETRY, "shrinking-pause"))
        self.assertIn("shrank", self.judged(ALWAYS + RETRY, "halving-long-pause"))

    def test_a_steady_pause_does_not_shrink(self):
        for way in ("steady", "steady-short", "steady-spin", "steady-naps"):
            with self.subTest(way):
                self.judged(ALWAYS + RETRY, way, 0)

    def test_endless_retry_is_stopped(self):
        said = self.judged(ALWAYS + RETRY, "endless")
        self.assertIn("repeated more than 5 times", said)
        self.assertIn("would not stop retrying", said)

    def test_giving_up_is_right_unless_it_must_succeed(self):
        self.judged(ALWAYS + RETRY, "right", 0)
        self.assertIn(
            "given up after 4 repeats", self.judged(ALWAYS + RETRY.replace("}", ", succeed = true }"), "right")
        )

    def test_nothing_injected_tests_nothing(self):
        self.assertIn("no retry was tested", self.judged(RETRY, "right"))

    def test_a_crashed_program_is_judged(self):
        self.assertIn("unmet: expect.retry", self.judged(TWICE + RETRY, "crashes", 137))


class Others(ExpectCase):
    def test_a_leaked_handle(self):
        said = self.judged(TWICE + "expect.no_leaks()", "leaks-handle")
        self.assertIn("what 2 calls acquired was still held", said)
        self.assertEqual(said.count(f"(retrier.c:{line_of('tests/programs/retrier.c', 'cuMemCreate')})"), 2)

    def test_exit(self):
        self.steps("expect.exit(3)", "exit:3", status=0)
        self.steps("expect.exit(3)", "exit:0", status=1)
        self.assertIn("ended with status 0", self.said)
        self.steps("expect.exit(3)", "exit:4", status=4)

    def test_fired(self):
        for rule in ("limit { device = '64M' }", "on('cuMemAlloc', function(c) return c.size > 64 * MiB and 2 end)"):
            with self.subTest(rule):
                self.steps(f"{rule} expect.fired()", "alloc:128M", status=0)
                self.steps(f"{rule} expect.fired()", "alloc:2M", status=1)

    def test_a_predicate(self):
        lua = """expect.that('it releases what it creates', function(calls)
                   local held = {}
                   for call in calls { 'cuMemCreate', 'cuMemRelease' } do
                     held[call.handle] = call.name == 'cuMemCreate' and call or nil
                   end
                   local _, left = next(held)
                   return not left, 'one is left', left
                 end)"""
        self.judged(TWICE + lua, "right", 0)
        self.assertRegex(self.judged(TWICE + lua, "leaks-handle"), r"one is left\n  call \d+, thread 1, in add_chunk")

    def test_a_predicate_that_goes_wrong_does_not_pass(self):
        self.assertIn("must return true", self.judged("expect.that('x', function() end)", "right"))
        self.assertIn(
            "-e:1: attempt to index", self.judged("expect.that('x', function() return x.y end)", "right", 125)
        )

    def test_only_true_is_true(self):
        for value, said in (("'a leak'", 'returned "a leak"; it must'), ("0", "returned a number"), ("{}", "a table")):
            with self.subTest(value):
                self.assertIn(said, self.judged(f"expect.that('x', function() return {value} end)", "right"))

    def for_each_call(self, body):
        return f"expect.that('x', function(calls) for c in calls() do {body} end return true end)"

    def test_a_call_says_whether_it_failed(self):
        lua = self.for_each_call("if c.failed then return false end")
        self.judged(lua, "right", 0)
        self.assertIn("unmet: expect.that x", self.judged(TWICE + lua, "right"))

    def test_a_field_that_no_call_has_is_an_error(self):
        said = self.judged(self.for_each_call("if c.sise then return false end"), "right", 125)
        self.assertIn("-e:1: no call has a field 'sise'; did you mean 'size'?", said)
        said = self.judged(self.for_each_call("if c.prop and c.prop.locaton then return false end"), "right", 125)
        self.assertIn("no struct has a field 'locaton'; did you mean 'location'?", said)
        self.judged(self.for_each_call("if c.pool or c.driver_log and not c.failed then return false end"), "right", 0)

    def test_a_call_has_the_columns_of_call_details(self):
        self.record(program("linked"))
        columns = self.column("SELECT name FROM pragma_table_info('call_details')")
        lua = self.for_each_call("print('row', " + ", ".join(f"c['{column}']" for column in columns) + ")")
        options = ("-e", TWICE + lua, "-o", "t.db", "--force")
        said = self.cufault("inject", *options, "--", program("retrier"), "right").stderr
        words = {"nil": "None", "true": "1", "false": "0"}
        rows = [line.split("\t")[1:] for line in said.splitlines() if line.startswith("row\t")]
        stored = self.query("SELECT * FROM call_details")
        self.assertEqual(
            [[words.get(value, value) for value in row] for row in rows],
            [[str(value) for value in row] for row in stored],
        )


class Sizes(Case):
    def test_a_retry_asks_for_the_same_size_unless_any_will_do(self):
        def rule(more):
            retry = f"expect.retry {{ call = 'cudaMalloc', backoff = true, {more} }}"
            return "fail { call = 'cudaMalloc', error = 2 } " + retry

        self.assertEqual(self.steps(rule(""), "alloc:8M sleep:2 alloc:8M"), [2, 0, 0])
        self.steps(rule(""), "alloc:8M sleep:2 alloc:4M", status=1)
        self.assertIn("only with another size; if that is its way to retry, add any_size = true", self.said)
        self.steps(rule(""), "alloc:8M", status=1)
        self.assertNotIn("any_size", self.said)
        self.steps(rule("any_size = true"), "alloc:8M sleep:2 alloc:4M")


class SizesThroughTheRuntime(Sizes):
    stepper = f"steps_runtime_{LINKAGE}"
