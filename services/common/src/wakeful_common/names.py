"""When two names are one person's, and which names no guest can have."""

import unicodedata

from wakeful_common.errors import InvalidError

OWNERS_NAMES = ("owner", "the owner", "主人")
_RESERVED = (*OWNERS_NAMES, "household")


def folded(name: str) -> str:
    """The same for names that differ only in letter case, width, spacing or invisible characters."""
    visible = "".join(each for each in name if unicodedata.category(each) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


def new_name(typed: str) -> str:
    """As it is stored. Raises InvalidError for one that no guest can have."""
    if folded(typed) in _RESERVED:
        raise InvalidError(f"A guest cannot be named {typed!r}, which means the owner or the household.")
    if not folded(typed).strip(". /\\"):
        raise InvalidError(f"A guest cannot be named {typed!r}. A name needs more than dots, slashes and spaces.")
    return unicodedata.normalize("NFC", typed).strip()
