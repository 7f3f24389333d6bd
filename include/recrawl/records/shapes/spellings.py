"""Files spell one column in several ways, such as `Unit Price` and `unit_price`."""

import re
import unicodedata


def fold(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())
