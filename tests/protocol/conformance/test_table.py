"""The script that keeps the conformance table, on a small repository of its own."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).with_name("table.py")
TIED = "// Covers R1-1.\nTEST(Suite, Case) {}\n"
TABLE, PAGE = "docs/reference/conformance.tsv", "docs/reference/conformance.md"


class Table(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        for name in ("docs/reference", "tests"):
            (self.root / name).mkdir(parents=True)
        self.write(PAGE, "<!-- begin summary -->\n<!-- end summary -->\n")
        self.write(TABLE, "header\nR1-1\t1\tmust\tboth\tIt works.\tmet\n")

    def write(self, name: str, text: str) -> None:
        (self.root / name).write_text(text)

    def complaint(self, *flags: str) -> str:
        command = [sys.executable, str(SCRIPT), "--root", str(self.root), *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1 if result.stderr else 0)
        return result.stderr

    def test_a_stale_table_names_the_command_that_renews_it(self) -> None:
        self.write("tests/a.cpp", TIED)
        self.write("tests/b.py", "class Other:\n    # Covers R1-1.\n    @slow\n    def test_it(self): pass\n")
        self.assertIn("Run: python3 tests/protocol/conformance/table.py", self.complaint("--check"))
        self.assertEqual(self.complaint() + self.complaint("--check"), "")
        self.assertIn("\tOther.test_it Suite.Case\n", (self.root / TABLE).read_text())

    def test_a_row_needs_a_test_or_a_reason(self) -> None:
        self.assertIn("R1-1: it has neither a test nor a note", self.complaint())
        self.write(TABLE, "header\nR1-1\t1\tmust\tboth\tIt works.\tunmet\tToo hard.\n")
        self.assertEqual(self.complaint(), "")
        self.assertIn("| R1-1 | must | unmet | Too hard. |", (self.root / PAGE).read_text())

    def test_a_comment_must_name_known_rows_directly_above_a_test(self) -> None:
        self.write("tests/a.cpp", TIED.replace("R1-1", "R1-1, R1-2"))
        self.assertIn("a.cpp:1: there is no requirement R1-2", self.complaint())
        self.write("tests/a.cpp", TIED.replace("\n", "\n\n"))
        self.assertIn("directly above a test", self.complaint())
