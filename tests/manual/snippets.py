"""Writes the manual's C++ as one file to compile, with a function for each block: snippets.py OUT"""

import sys
from pathlib import Path

from pages import PAGES, blocks_of

parts = ['#include "manual/context.hpp"\n']
for page in PAGES:
    for block in blocks_of(page):
        if block.language == "cpp":
            parts.append(
                f'ml::Status snippet_{len(parts)}() {{\n#line {block.line} "{page}"\n'
                f"{block.code}return ml::ok();\n}}\n"
            )
Path(sys.argv[1]).write_text("\n".join(parts), encoding="utf-8")
