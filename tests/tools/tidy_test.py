"""tools/tidy.py over the real preprocessor, with a linter that finds the word FINDING."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TIDY = Path(__file__).resolve().parents[2] / "tools/tidy.py"
LINTER = """#!/bin/sh
echo "$5" >> linted
! "${CXX:-c++}" -E "${4#--extra-arg=}" "$PWD/$5" | grep FINDING
"""


class CacheTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.write("linter", LINTER)
        (self.root / "linter").chmod(0o755)
        self.write("a.cpp", '#include "outer.hpp"\n')
        self.write("outer.hpp", '#include "in ner.hpp"\n')
        self.write("in ner.hpp", "int a;\n")
        self.write("b.cpp", "int b;\n")
        self.configure("c++")
        self.assertEqual(self.lint(), (0, ["a.cpp", "b.cpp"]))

    def write(self, name, text):
        (self.root / name).write_text(text)

    def configure(self, command):
        entries = [{"file": str(self.root / n), "command": command} for n in ("a.cpp", "b.cpp")]
        self.write("compile_commands.json", json.dumps(entries))

    def lint(self, *options):
        self.write("linted", "")
        words = ["--clang-tidy", "./linter", "--build", ".", "--cache", "cache", *options]
        run = subprocess.run(
            [sys.executable, TIDY, *words, "a.cpp", "b.cpp"],
            cwd=self.root,
            stdout=subprocess.DEVNULL,
            check=False,
        )
        return run.returncode, (self.root / "linted").read_text().split()

    def test_what_is_unchanged_is_skipped_unless_all_is_asked_for(self):
        os.utime(self.root / "outer.hpp")
        self.assertEqual(self.lint(), (0, []))
        self.assertEqual(self.lint("--all"), (0, ["a.cpp", "b.cpp"]))

    def test_a_finding_in_a_header_fails_its_users_until_it_is_gone(self):
        self.write("in ner.hpp", "int FINDING;\n")
        self.assertEqual(self.lint(), (1, ["a.cpp"]))
        self.assertEqual(self.lint(), (1, ["a.cpp"]))
        self.write("in ner.hpp", "int a;\n")
        self.assertEqual(self.lint(), (0, []))

    def test_a_header_that_is_newly_included_is_watched(self):
        self.write("b.cpp", '#include "new.hpp"\n')
        self.write("new.hpp", "int b;\n")
        self.assertEqual(self.lint(), (0, ["b.cpp"]))
        self.write("new.hpp", "int FINDING;\n")
        self.assertEqual(self.lint(), (1, ["b.cpp"]))

    def test_other_checks_flags_or_linters_lint_everything(self):
        self.write(".clang-tidy", "Checks: more")
        self.assertEqual(self.lint(), (0, ["a.cpp", "b.cpp"]))
        self.configure("c++ -DOTHER")
        self.assertEqual(self.lint(), (0, ["a.cpp", "b.cpp"]))
        self.write("linter", LINTER + "# a later version\n")
        self.assertEqual(self.lint(), (0, ["a.cpp", "b.cpp"]))

    def test_a_file_that_is_edited_meanwhile_is_not_taken_for_clean(self):
        edit = 'sleep 0.05; [ "$5" = a.cpp ] || echo "int FINDING;" > b.cpp\n'
        self.write("linter", LINTER.replace("FINDING\n", "FINDING || exit 1\n") + edit)
        self.assertEqual(self.lint(), (0, ["a.cpp", "b.cpp"]))
        self.assertEqual(self.lint(), (1, ["b.cpp"]))


if __name__ == "__main__":
    unittest.main()
