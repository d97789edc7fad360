"""Named cards, and what a program needs of them. gpu/test_torch_causes.py has PyTorch."""

from harness import PREFIX, SIMULATOR, SweepCase, needs_plain_build

MIB = 1 << 20
T4, T4_CONTEXT, H100_CONTEXT = 14912 * MIB, 190 * MIB, 640 * MIB

START = """
    import ctypes, os, subprocess, sys
    cuda, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    if cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) or cuda.cuCtxSetCurrent(context):
        sys.exit(4)

    def allocate(mebibytes):
        return cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_uint64(int(mebibytes) << 20))
"""


@needs_plain_build
class Fit(SweepCase):
    def program(self, lines, *arguments):
        return ("--", *self.script(START + "".join(f"    {line}\n" for line in lines.splitlines())), *arguments)

    def allocating(self, mebibytes):
        return self.program("sys.exit(allocate(sys.argv[1]))", mebibytes)

    def test_a_named_card_has_its_figures_and_its_context_takes_memory(self):
        asking = self.program(
            "free, total, value = ctypes.c_uint64(), ctypes.c_uint64(), ctypes.c_int()\n"
            "cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))\n"
            "print(total.value, total.value - free.value)\n"
            "for number in (75, 76, 16): cuda.cuDeviceGetAttribute(ctypes.byref(value), number, 0); print(value.value)"
        )

        def figures(*options):
            return [int(word) for word in self.cufault("sim", *options, *asking).stdout.split()]

        self.assertEqual(figures("--sim-card", "Tesla t4"), [T4, T4_CONTEXT, 7, 5, 40])
        self.assertEqual(figures("--sim-card", "NVIDIA GeForce RTX 4090")[2:], [8, 9, 128])
        self.assertEqual(figures("--sim-memory", "1G"), [1 << 30, 0, 9, 0, 132])
        self.cufault("sim", "--sim-card", "H100", "--sim-memory", "600M", *asking, status=4)

    def test_the_need_is_the_peak_with_the_context(self):
        found = self.json("fit", *self.program("allocate(100), cuda.cuMemFree_v2(address), allocate(16000)"))
        self.assertEqual(found["needed"], 16000 * MIB + H100_CONTEXT)
        self.assertRegex(found["gpus"][0]["account"][0]["place"], "script.py:8 in allocate")
        fits = {card["name"]: card["fits"] for card in found["cards"]}
        self.assertEqual((fits["T4"], fits["L4"]), (False, True))

    def test_the_status_holds_a_budget(self):
        room = (T4 - T4_CONTEXT) // MIB
        self.assertIn("it fits the T4", self.cufault("fit", "--sim-card", "T4", *self.allocating(room)).stdout)
        found = self.json("fit", "--sim-card", "T4", *self.allocating(room + 2), status=1)
        self.assertEqual((found["fits"], found["needed"]), (False, T4 + 2 * MIB))
        self.assertEqual(self.json("fit", *self.allocating(200 << 10))["needed"], (200 << 30) + H100_CONTEXT)

    def test_processes_count_together_only_while_both_live(self):
        children = "for _ in range(3 * (len(sys.argv) == 1)): subprocess.run([sys.executable, __file__, 'child'])"
        found = self.json("fit", *self.program(f"allocate(100)\n{children}"))
        self.assertEqual(found["needed"], 2 * (100 * MIB + H100_CONTEXT))

    def test_it_finds_the_largest_number(self):
        for size, largest in (
            ("100 * number", 147),
            ("number * number", 121),
            ("14000 * (number > 300) + number * 4", 300),
        ):
            sizing = self.program(f"number = int(sys.argv[1][2:])\nallocate({size})", "n={}")
            self.assertEqual(self.json("fit", "--sim-card", "T4", "--vary", "1-512", *sizing)["largest"], largest)

    def test_the_ends_of_a_range(self):
        varying = ("fit", "--sim-card", "T4", "--vary")
        self.assertEqual(self.json(*varying, "2-9", *self.allocating("{}"))["largest"], 9)
        self.assertEqual(self.json(*varying, "20000-30000", *self.allocating("{}"), status=1)["largest"], None)

    def test_another_failure_is_trouble_with_its_reason(self):
        said = self.cufault("fit", *self.program("allocate(2), {}['batch']"), status=125).stderr
        self.assertIn("not for want of memory: KeyError: 'batch'", said)
        self.cufault("fit", "--", "true", status=125)

    def test_it_leaves_the_folder_as_it_was(self):
        self.need_private_view()
        self.cufault("fit", *self.program("allocate(2), open('written', 'w')"))
        self.assertFalse((self.folder / "written").exists())

    def test_a_named_card_is_never_a_real_one(self):
        real = {
            "CUFAULT_DRIVER": "real",
            "LD_LIBRARY_PATH": PREFIX / "tests/mocks/computer",
            "MOCK_INNER_DRIVER": SIMULATOR,
        }
        self.refused("check", "--sim-card", "T4", "--", "true", saying="add --driver sim", env=real)
        said = self.cufault("record", "--sim-memory", "1G", "--", "true", env=real).stderr
        self.assertIn("this run gets the whole of a real GPU", said)
        self.assertNotIn("real GPU", self.cufault("record", "--force", "--sim-memory", "1G", "--", "true").stderr)

    def test_bad_input(self):
        for options, words in {
            ("--sim-card", "T5"): "knows T4, .* and not 'T5'",
            ("--vary", "9-1"): "rising range",
            ("--vary", "0-4"): "rising range",
            ("--vary", "4"): "rising range",
            ("--vary", "1-4"): r"needs \{\}",
        }.items():
            self.assertRegex(self.cufault("fit", *options, "--", "true", status=125).stderr, words)
