"""Results in a trace: who has them, how much of them, and what damage does."""

import ctypes
import os
import random
import shutil
import struct

from harness import SOURCE, ResultsCase, program

ZSTD = ctypes.CDLL("libzstd.so.1")
ZSTD.ZSTD_compress.restype = ZSTD.ZSTD_decompress.restype = ctypes.c_size_t
PIECE = 1 << 20
HEADER = struct.Struct("<2I6Q")
WAYS = ("pinned", "rows", "mapped", "managed", "captured")


def through(function, data, room):
    out = ctypes.create_string_buffer(room)
    length = function(out, ctypes.c_size_t(room), data, ctypes.c_size_t(len(data)), 1)
    return out.raw[:length]


class Stored(ResultsCase):
    def command(self):
        return (program("computes"), *WAYS)

    def block(self):
        return through(ZSTD.ZSTD_decompress, self.column("SELECT bytes FROM result_rows", trace="results.db")[0], PIECE)

    def store(self, *pieces):
        self.query("DELETE FROM result_rows", trace="results.db")
        for number, piece in enumerate(pieces):
            packed = through(ZSTD.ZSTD_compress, bytes(piece), 4 * PIECE)
            self.query("INSERT INTO result_rows VALUES (?, ?)", number, packed, trace="results.db")

    def assert_refused(self, saying, trace="results.db"):
        self.refused("sim", "--sim-results", trace, "--", *self.command(), saying=saying)

    def test_the_sample_of_format_1(self):
        shutil.copy(SOURCE / "tests/mocks/results-1.db", self.folder / "results.db")
        self.assertNotIn("wrong", self.play("sim", "--", *self.command()).stdout)

    def test_only_a_trace_that_asks_holds_any(self):
        said = self.record(*self.command(), env=self.computing()).stderr
        self.assertEqual(self.query("SELECT * FROM result_rows"), [])
        self.assertNotIn("holds", said + self.cufault("show", "t.db").stdout)
        self.assert_refused("t.db holds no results: record it with --results", trace="t.db")
        self.assert_refused("holds no results", trace=SOURCE / "traces/pool.db")

    def test_one_that_does_says_so(self):
        self.assertRegex(self.keep(*self.command()).stderr, r"holds 17 results, with 1\d.\d KiB of the program's data")
        self.assertIn("it holds 17 of the GPU's", self.cufault("show", "--summary", "results.db").stdout)

    def test_redact_and_merge_drop_them(self):
        self.keep(*self.command())
        for command in ("redact", "merge"):
            self.cufault(command, "results.db", "-o", "t.db", "--force")
            self.assertEqual(self.query("SELECT * FROM result_rows"), [])
            self.assertNotIn("holds", self.cufault("show", "--summary", "t.db").stdout)

    def test_equal_contents_are_stored_once_and_compressed(self):
        self.keep(program("computes"), "processes", "pageable")  # One of the children has the parent's result.
        facts = self.facts("results.db")
        self.assertEqual((facts["results.count"], facts["results.bytes"]), (4, 3072))
        self.assertLess(facts["results.stored"], 2048)

    def test_the_cap_keeps_the_start(self):
        command = (program("computes"), *["pageable"] * 9)
        self.assertIn("[lost-results]", self.keep(*command, options=("--max-results", "4K")).stderr)
        self.assertEqual(self.facts("results.db")["results.bytes"], 3072)
        done = self.play("sim", "--", *command, status=125)
        self.assertEqual(done.stdout.count("right"), 3)
        self.assertIn("comes after the recording had reached --max-results", done.stderr)
        self.assertIn("had no results after that", done.stderr)

    def test_wrong_options(self):
        command = ("--", *self.command())
        self.refused("record", "--results", *command, saying="--results needs a real GPU")
        self.refused("record", "--max-results", "1M", *command, saying="--max-results needs --results")
        self.refused("record", "--results", "--max-results", "2G", *command, saying="at most 1 GiB")
        self.refused("record", "--results", "--max-size", "1M", *command, saying="--max-size cannot hold")
        self.keep(*self.command())
        played = ("--sim-results", "results.db")
        self.refused("check", *played, "--driver", "real", *command, saying="cannot go with --driver real")
        for name in ("record", "sweep"):
            self.refused(name, *played, "-o", "results.db", "--force", *command, saying="both the input and the output")

    def test_damage_in_the_file(self):
        self.keep(*self.command())
        packed = self.column("SELECT bytes FROM result_rows", trace="results.db")[0]
        for damaged in (packed[:-9], packed[:99] + bytes([packed[99] ^ 1]) + packed[100:], b"", None, "text"):
            self.query("UPDATE result_rows SET bytes = ?", damaged, trace="results.db")
            self.assert_refused("results.db is damaged: its results cannot be used")

    def test_sizes_that_are_wrong(self):
        self.keep(*self.command())
        block = self.block()
        counts = HEADER.unpack_from(block)
        zeros = bytes(PIECE)
        for pieces, saying in (
            ((block[:-1],), "not as long as they say"),
            ((block + b"\0",), "longer than they say"),
            ((block, block), "a piece of them is missing"),
            ((block + zeros + zeros,), "Destination buffer is too small"),
            ((HEADER.pack(*counts[:-1], 1 << 40) + zeros[HEADER.size :], zeros), "larger than the largest cap"),
            ((HEADER.pack(*counts[:2], 1 << 61, *counts[3:]) + block[HEADER.size :],), "larger than the largest cap"),
            ((HEADER.pack(2, *counts[1:]) + block[HEADER.size :],), "is from a newer cufault"),
        ):
            with self.subTest(saying):
                self.store(*pieces)
                self.assert_refused(saying)

    def test_a_change_outside_its_memory(self):
        self.keep(*self.command())
        region = struct.pack("<QIHH", 2048, 0, 0, 1)
        self.store(self.block().replace(region + bytes(8), region + struct.pack("<Q", 2000), 1))
        self.assert_refused("lies outside its bounds")

    def test_no_other_bytes_lead_to_a_crash(self):
        """The program's own checks catch a write between its rows, and the sanitizers one beyond its memory."""
        self.keep(*self.command())
        block = self.block()
        contents = len(block) - HEADER.unpack_from(block)[-1]
        chance = random.Random(1)
        for _ in range(int(os.environ.get("CUFAULT_FUZZ_ROUNDS", 150))):
            damaged = bytearray(block)
            for _ in range(chance.randint(1, 3)):
                damaged[chance.randrange(contents)] = chance.choice((0, 1, 4, 255, chance.randrange(256)))
            self.store(damaged)
            done = self.play("inject", "--fail", "cuMemAllocManaged:OOM", "--", *self.command(), status=(1, 99, 125))
            self.assertNotIn("signal", done.stderr)
