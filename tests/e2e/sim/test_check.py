"""Each rule of check, what must not be a finding, and the command's own manners."""

from harness import Case, line_of, needs_plain_build, program

SECOND_OF_PAIR = "fail { call = 'cuMemAlloc', error = 'OOM', size = '5M', times = %d }"


class Checking(Case):
    def of(self, name, *arguments, options=(), status=1):
        return self.findings(*options, "--", program(name), *arguments, status=status)

    def of_steps(self, steps, lua="", status=1):
        return self.of("steps", *steps.split(), options=["-e", lua], status=status)


class Misuse(Checking):
    def test_each_kind_has_its_rule_and_its_explanation(self):
        first_free = line_of("tests/programs/misuse.c", "        MUST(cuMemFree(address));")
        for kind, rule, words in (
            ("double-free", "invalid-free", f"first released @cuMemFree:{first_free}"),
            ("interior-free", "invalid-free", "512 bytes into"),
            ("wrong-free", "invalid-free", "release it with cuMemFree"),
            ("double-release", "invalid-free", "@cuMemRelease"),
            ("use-after-free", "use-after-free", f"released @cuMemFree:{first_free}"),
            ("read-only", "no-access", "is read-only"),
            ("capture", "capture", "the capture began @cuStreamBeginCapture"),
            ("dirty-struct", "dirty-struct", "reserved (0x7f)"),
            ("overrun", "failed-call", "past the end of an allocation"),
        ):
            with self.subTest(kind):
                self.assertEqual(self.of("misuse", kind, 3), [f"error {rule}"])
                self.assertIn(words, f"{self.found[0]['message']} {self.found[0]['fix']} {self.details()}")

    def test_garbage_that_the_driver_accepted(self):
        self.assertEqual(self.of("mistakes", "accepted-garbage"), ["warning dirty-struct"])
        self.assertIn("gpuDirectRDMACapable (0xaa); the driver accepted it", self.found[0]["message"])

    def test_freed_pool_memory(self):
        self.assertRegex(self.of("mistakes", "freed-pool-memory")[0], "use-after-free")

    def test_a_mapping_that_is_never_granted(self):
        self.assertEqual(self.of_steps("reserve:2M create:2M map:2M launch:a unmap:2M"), ["warning no-access"])

    def test_what_follows_from_a_broken_capture_is_one_finding(self):
        self.assertEqual(self.of_steps("capture:a alloc:1 launch:a launch:a end-capture:a"), ["error capture"])

    @needs_plain_build
    def test_a_forked_child(self):
        self.assertEqual(set(self.of("driver_facts", "after_fork")), {"error fork"})

    def test_a_missing_feature_names_its_attribute(self):
        self.assertEqual(
            self.of("steps", "alloc-async:1", options=["--platform", "vgpu"]), ["warning unsupported-feature"]
        )
        self.assertIn("MEMORY_POOLS_SUPPORTED", self.found[0]["fix"])

    def test_broken_preconditions(self):
        for steps, words in (
            ("create:2M map:2M grant:2M map:2M", "mapped already"),
            ("create:2M map:2M grant:2M grant:4M", "not mapped"),
            ("create:4M map:4M grant:4M unmap:2M", "only part of a mapping"),
            ("create:8M map:8M", "not inside one reservation"),
            ("create:2M map:2M grant:2M unreserve:4M", "still mapped"),
            ("unreserve:2M", "freed whole"),
            ("create:4M map:2M", "mapped whole"),
        ):
            with self.subTest(steps):
                self.assertEqual(self.of_steps(f"reserve:4M {steps}")[0], "error failed-call")
                self.assertIn(words, self.found[0]["message"])


class Recovery(Checking):
    def test_an_output_of_a_failed_call(self):
        for case, fault, user in (
            ("careless-alloc", "cuMemAlloc:OOM", "cuMemsetD8"),
            ("careless-grow", "cuMemCreate:OOM", "cuMemMap"),
            ("careless-grow", "cuMemCreate:OOM:2", "cuMemMap"),
            ("careless-grow", "cuMemMap:OOM", "cuMemSetAccess"),
            ("careless-grow", "cuMemSetAccess:NOT_READY", "cuMemsetD8"),
        ):
            with self.subTest(fault):
                self.assertEqual(self.of("mistakes", case, options=["--fail", fault])[0], "error ignored-error")
                self.assertEqual(
                    (self.found[0]["name"], self.found[0]["details"][0]["name"]), (user, fault.split(":")[0])
                )

    def test_a_retry_that_starts_over_must_give_back_first(self):
        options = ["-e", SECOND_OF_PAIR % 2]
        self.assertEqual(self.of("mistakes", "leaky-retry", options=options), ["warning leak", "note out-of-memory"])
        self.assertEqual(
            (self.found[0]["count"], self.found[0]["line"]), (2, line_of("tests/programs/mistakes.c", "&first"))
        )
        self.assertEqual(self.of("mistakes", "tidy-retry", options=options, status=0), ["note out-of-memory"])

    def test_also_from_another_line_but_a_wrapper_is_no_retry(self):
        options = ["-e", SECOND_OF_PAIR % 1]
        self.assertEqual(self.of("mistakes", "second-try", options=options), ["warning leak", "note out-of-memory"])
        self.assertEqual(self.of("mistakes", "fallback", options=options, status=0), ["note out-of-memory"])
        self.assertNotIn("the card had room", self.found[0]["fix"])

    @needs_plain_build
    def test_among_several_processes_it_names_the_one(self):
        self.record("sh", "-c", '"$0" && "$0" alloc:99999M', program("steps"))
        (pid,) = self.column("SELECT pid FROM failures")
        self.assertIn(f"process {pid}, thread 1", self.cufault("check", "t.db").stdout)

    def test_a_retry_needs_a_pause_or_something_freed(self):
        options = ["-e", SECOND_OF_PAIR % 200]
        self.assertEqual(
            self.of("mistakes", "busy-retry", options=options), ["warning busy-retry", "note out-of-memory"]
        )
        self.assertEqual([finding["count"] for finding in self.found], [1, 200])
        for case in ("evict", "tidy-retry"):
            self.assertEqual(
                self.of("mistakes", case, options=["-e", SECOND_OF_PAIR % 15], status=0), ["note out-of-memory"]
            )

    def test_legal_patterns(self):
        self.assertEqual(self.of("mistakes", "legal", status=0), ["note failed-call", "note out-of-memory"])
        for name in ("tour", "sharer", "pool_careful"):
            self.assertEqual(self.of(name, status=0), [])

    def test_what_is_held_past_a_fallback_or_a_mistake_is_no_leak(self):
        self.assertEqual(self.of_steps("alloc-pitch:512:8 alloc:99999M alloc:1", status=0), ["note out-of-memory"])
        self.assertEqual(self.of_steps("alloc:1 reserve:4096"), ["error granularity"])

    def test_who_holds_the_memory(self):
        self.assertEqual(self.of("misuse", "full-card", 3, status=0), ["note out-of-memory"])
        self.assertRegex(
            self.details(),
            rf"nearly full.*\n15.7 GiB held in 23 allocations, from @cuMemAlloc:"
            f"{line_of('tests/programs/misuse.c', '700 * MiB')}",
        )

    def test_a_failure_that_ends_the_run_is_an_error(self):
        self.assertEqual(self.of_steps("alloc:99999M exit:3"), ["error out-of-memory"])
        self.assertEqual(self.of_steps("alloc:99999M launch:a exit:3"), ["error bad-exit", "note out-of-memory"])

    def test_a_real_deferred_error_has_candidates(self):
        lua = "fail { call = 'cuMemAlloc', error = 'OOM' } fail { call = '@sync', error = 'OOM', nth = 2, wait = true }"
        found = self.of_steps("memset:a sync:a launch:a memset:b alloc:1 sync:a launch:a", lua)
        self.assertEqual(found, ["warning deferred-error", "note out-of-memory"])
        self.assertRegex(
            self.details(),
            r"^possible cause: unfinished GPU work.* @cuLaunchKernel.*\npossible cause: OUT_OF_MEMORY .* @cuMemAlloc"
            r"(.|\n)*not retried(.|\n)*context survived",
        )

    def test_a_kernel_fault_and_all_that_follows_is_one_finding(self):
        self.assertEqual(
            self.of_steps("launch:a sync:a alloc:1 launch:a", "defer { call = '@launch', error = 700 }"),
            ["error deferred-error"],
        )
        self.assertRegex(
            self.details(), r"its origin @cuLaunchKernel(.|\n)*did not survive, and failed this too @cuMemAlloc"
        )


class Command(Checking):
    def test_standard_output_has_only_the_findings(self):
        done = self.cufault("check", "-o", "t.db", "--", program("reserve_careful"))
        self.assertEqual(
            (done.stdout, "reserve: got" in done.stderr), ("6 calls: 0 errors, 0 warnings, 0 notes\n", True)
        )
        self.assertEqual(self.cufault("check", "t.db").stdout, done.stdout)

    def test_the_form_of_a_finding(self):
        self.assertEqual(
            self.cufault("check", "--", program("reserve_fragile"), status=1).stdout.splitlines()[:3],
            [
                "error[granularity]: cuMemAddressReserve was asked for 128 KiB; this device needs a multiple of 2 MiB",
                f"  call 4, thread 1, in reserve_pool "
                f"(fragile.c:{line_of('examples/reserve/fragile.c', 'cuMemAddressReserve')})",
                "  fix: round the size up to what cuMemGetAllocationGranularity returns: 2 MiB works",
            ],
        )

    def test_suppressions(self):
        self.record(program("reserve_fragile"), status=1)
        for text, encoding, status in (
            ("granularity", "ascii", 0),
            ("# ours\r\n\r\n Granularity\treserve_* # why\r\n", "utf-8-sig", 0),
            ("leak\ngranularity fragile.c\n", "ascii", 0),
            ("granularity other.c\nleak\n", "ascii", 1),
            ("", "ascii", 1),
        ):
            (self.folder / "known.txt").write_bytes(text.encode(encoding))
            self.assertEqual(
                self.json("check", "t.db", "--allow-exit", 1, "--suppress", "known.txt", status=status)["suppressed"],
                1 - status,
            )
        (self.folder / "known.txt").write_text("leak\n\ngranularty\n")
        self.refused(
            "check", "t.db", "--suppress", "known.txt", saying="known.txt:3: check has no rule 'granularty'; did you"
        )

    def test_refusals(self):
        self.record(program("linked"))
        self.refused("check", saying="a trace, or a command")
        self.refused("check", "t.db", "--", program("linked"), saying="a trace, or a command")
        self.refused("check", "t.db", "--platform", "wsl2", saying="has been recorded already")
        self.cufault("check", "--", "./missing", status=127)
