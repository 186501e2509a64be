"""Takes out of a tool's output what costs tokens and says nothing."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][0-9A-Z])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_PADDING = re.compile(r"(?<=\S) {3,}")  # indentation has meaning, so it stays
_REPEATS_SHOWN = 2


def cleaned(text: str) -> str:
    if text.lstrip().startswith(("{", "[")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.format(text, indent=-1)  # numbers and strings stay as they were written
    return "\n".join(_folded(map(_tidied, _ESCAPE.sub("", text).split("\n")))).strip("\n")


def _tidied(line: str) -> str:
    last_drawn = line.rstrip().rpartition("\r")[2]  # of a progress bar
    return _PADDING.sub("  ", _CONTROL.sub("", last_drawn))


def _folded(lines: Iterator[str]) -> Iterator[str]:
    for line, run in itertools.groupby(lines):
        count = sum(1 for _ in run) if line else 1
        yield from [line] * count if count <= _REPEATS_SHOWN else [line, f"[that line {count:,} times in all]"]
