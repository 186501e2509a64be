"""The keys within the configuration of a program that a plugin starts or calls."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

_SECRET_NAME = re.compile("key|token|secret|pass|auth(?!or(?!i[sz]))|credential|cookie", re.IGNORECASE)
_SHORTEST_SECRET_CHARS = 8


class KeyMask:
    """Hides the values whose names suggest a key: those of `named`, and of the `--options` in `args`.

    Wakeful knows a `Secret` setting only as a whole. This is for one that holds several keys among other things.
    """

    def __init__(self, named: Iterable[tuple[str, str]], args: Sequence[object] = ()) -> None:
        words = list(map(str, args))
        pairs = [*pairwise(words), *(each.partition("=")[::2] for each in words)]
        options = [(name, value) for name, value in pairs if re.fullmatch(r"--[\w-]+", name)]
        values = [value.strip() for name, value in (*named, *options) if _SECRET_NAME.search(name)]
        values += [value.partition(" ")[2] for value in values]  # as in "Bearer TOKEN"
        self._secrets = sorted({each for each in values if len(each) >= _SHORTEST_SECRET_CHARS}, key=len, reverse=True)

    def hide(self, text: str) -> str:
        """Give the text with `[secret]` for each of them that has 8 characters or more."""
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text
