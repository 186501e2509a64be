"""The keys within an entry of the setting. Wakeful knows the setting only as a whole, and would miss one from it.

Plugins do not import each other, so mcp and acp each hold this file. A test keeps the two the same.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

_SECRET_NAME = re.compile("key|token|secret|pass|auth(?!or(?!i[sz]))|credential|cookie", re.IGNORECASE)
_SHORTEST_SECRET_CHARS = 8


class Mask:
    """Hides the values whose names suggest a key: those of `named`, and of the `--options` in `args`."""

    def __init__(self, named: Iterable[tuple[str, str]], args: Sequence[object]) -> None:
        words = list(map(str, args))
        pairs = [*pairwise(words), *(each.partition("=")[::2] for each in words)]
        options = [(name, value) for name, value in pairs if re.fullmatch(r"--[\w-]+", name)]
        values = [value.strip() for name, value in (*named, *options) if _SECRET_NAME.search(name)]
        values += [value.partition(" ")[2] for value in values]  # as in "Bearer TOKEN"
        self._secrets = sorted({each for each in values if len(each) >= _SHORTEST_SECRET_CHARS}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text
