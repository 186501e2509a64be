"""Finds the addresses in a call, and tells whether a text holds exactly one of them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from wakeful_protocol.references import digests_in, without_references

_BREAK = re.compile(r"[\s，。；、！？]+")
# Whatever a chat app could turn into a link. The last is a phone or account number, which is longer than a date.
_SIGN = re.compile(r"://|\w@\w|\w\.[^\W\d_]{2}|\d\.\d+\.\d+\.\d|\d(?:-?\d){8}")
_OPENING, _CLOSING = "([<\"'*`（“：", ".,;:!?)]>\"'*`）”"
_SCHEME = re.compile(r"[A-Za-z]{1,20}://")
_WEB = re.compile(r"(?:https?://)?([^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)

# Chinese and Japanese put no space around an address, so their letters are no part of one.
_LETTER = r"[^\W\u3040-\u9fff]"
_BEFORE = re.compile(rf"(?:{_LETTER}|[.+%/=@~-])\Z")
_AFTER = re.compile(rf"[.,;:!?)']*+(?:{_LETTER}|[/@%&=#~+-])")


def destinations_of(arguments: dict[str, Any], names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(str.strip, map(str, _leaves([arguments.get(name) for name in names])))))


def urls_in(arguments: dict[str, Any]) -> frozenset[str]:
    """The arguments that are URLs, whether or not their tool calls them destinations."""
    return frozenset(text for text in texts_in(arguments) if _SCHEME.match(text.lstrip()))


def addresses_in(arguments: dict[str, Any]) -> frozenset[str]:
    """Each runs to the end of its word, so that nothing can be added to one unseen."""
    found = set()
    for text in texts_in(arguments):
        for word in _BREAK.split(without_references(text, digests_in(text))):
            if sign := _SIGN.search(word):
                scheme = _SCHEME.search(word, 0, sign.end())
                start = scheme.start() if scheme else max(word.rfind(each, 0, sign.start()) for each in _OPENING) + 1
                found.add(word[start:].rstrip(_CLOSING))
    return frozenset(found)


def texts_in(value: object) -> Iterator[str]:
    return (leaf for leaf in _leaves(value) if isinstance(leaf, str))


def is_in(address: str, text: str) -> bool:
    """Whole, and not as part of a longer one. Only http(s)://, a last slash and the case of a host may differ."""
    host, path = _parts(address)
    if not host and not path:
        return False
    for match in re.finditer(rf"(?ai:{re.escape(host)}){re.escape(path)}/?", text):
        before = re.sub(r"(?i)(https?://|(?<!\w)@)\Z", " ", text[max(0, match.start() - 9) : match.start()])
        if not (_BEFORE.search(before) or _AFTER.match(text, match.end())):
            return True
    return False


def site_of(url: str) -> str:
    """All that stands before its path, since programs disagree on which part of an odd one is the host."""
    return _parts(url)[0].lower() or url


def _parts(address: str) -> tuple[str, str]:
    web = _WEB.fullmatch(address.strip())
    assert web
    return web[1], web[2].removesuffix("/")


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif value is not None and not isinstance(value, bool):
        yield value
