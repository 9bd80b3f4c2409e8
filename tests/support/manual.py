"""The examples of the manual: the fenced blocks that are marked sh, python or cpp."""

import re

from support import product


def examples(page: str, section: str | None = None) -> list[str]:
    """Those of a page, such as "docs/root.md", or of the section under one of its ## headings."""
    text = (product.ROOT / page).read_text()
    if section:
        text = text.split(f"\n## {section}\n")[1].partition("\n## ")[0]
    return re.findall(r"^```(?:sh|python|cpp)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
