"""Runs clang-tidy on those of the given sources that it has not yet found clean as they are now.

A clean result is remembered under a hash of all that decides it: the linter, its configuration,
the compile command, and the content of every file that the compiler read.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


@functools.cache
def content_hash(file: str, _modified_ns: int) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def hash_of(file: str) -> str:
    return content_hash(file, os.stat(file).st_mtime_ns) if os.path.exists(file) else "absent"


def prerequisites(rule: str) -> list[str]:
    """The files after the colon of a Makefile rule."""
    words = re.findall(r"(?:\\.|[^\s\\])+", rule.split(": ", 1)[1])
    return [re.sub(r"\\(.)", r"\1", word).replace("$$", "$") for word in words]


@dataclass
class Linter:
    program: str
    build: Path
    cache: Path
    commands: dict[str, str]  # by source

    def key(self, source: str) -> str:
        """Paths within the checkout are relative, so that clones share their results."""
        configs = [hash_of(str(folder / ".clang-tidy")) for folder in Path(source).parents]
        command = self.commands[source].replace(os.getcwd(), "")
        return digest(hash_of(self.program), hash_of(__file__), source, command, *configs)

    def receipt(self, source: str, inputs: list[str]) -> Path:
        return self.cache / digest(self.key(source), *inputs, *map(hash_of, inputs))

    def input_list(self, source: str) -> Path:
        return self.cache / f"{self.key(source)}.inputs"

    def is_clean(self, source: str) -> bool:
        listed = self.input_list(source)
        return listed.exists() and self.receipt(source, listed.read_text().splitlines()).exists()

    def lint(self, source: str) -> bool:
        with tempfile.NamedTemporaryFile("r") as rule:
            started_ns = time.time_ns()
            options = ["-p", str(self.build), "--quiet", f"--extra-arg=-Wp,-MD,{rule.name}"]
            run = subprocess.run([self.program, *options, source], capture_output=True, check=False)
            if run.returncode != 0:
                print((run.stdout + run.stderr).decode(errors="replace"), flush=True)
                return False
            read = prerequisites(Path(rule.name).read_text())
        inputs = [str(self.build / file).removeprefix(os.getcwd() + "/") for file in read]
        receipt = self.receipt(source, inputs)
        # The linter may not have seen a file that was edited while it ran.
        if all(os.stat(file).st_mtime_ns < started_ns for file in inputs):
            self.input_list(source).write_text("\n".join(inputs))
            receipt.touch()
        return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang-tidy", required=True)
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--all", action="store_true", help="also those that were found clean")
    parser.add_argument("sources", nargs="*", help="relative to the working directory")
    args = parser.parse_args()

    entries = json.loads((args.build / "compile_commands.json").read_text())
    commands = {os.path.relpath(entry["file"]): entry["command"] for entry in entries}
    args.cache.mkdir(parents=True, exist_ok=True)
    linter = Linter(args.clang_tidy, args.build, args.cache, commands)
    for source in sorted(set(args.sources) - set(commands)):
        print(f"lint: {source} is not built on this machine, so only its layout is checked")
    built = [source for source in args.sources if source in commands]
    due = [source for source in built if args.all or not linter.is_clean(source)]
    print(f"lint: {len(due)} of {len(built)} sources go through clang-tidy", flush=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(linter.lint, due))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
