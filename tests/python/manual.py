"""The pages of the manual and their fenced blocks."""

import re

from support import ROOT

PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "ascend/*/README.md")
    for path in ROOT.glob(pattern)
)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def all_blocks(page):
    """(language, text) of each."""
    return re.findall(r"^```(\w*)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def block(page, language, index=0):
    return [text for kind, text in all_blocks(page) if kind == language][index]
