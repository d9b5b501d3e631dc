"""The manual's pages, and the blocks of code in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@dataclass
class Block:
    language: str
    line: int  # the first of its code
    code: str


def blocks_of(page: Path) -> list[Block]:
    """All but those that follow a line `<!-- not run: REASON -->`."""
    text = page.read_text(encoding="utf-8")
    fenced = re.finditer(
        r"^(<!-- not run: [^\n]*\n)?```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL
    )
    return [
        Block(found[2], text.count("\n", 0, found.start(3)) + 1, found[3])
        for found in fenced
        if not found[1]
    ]
