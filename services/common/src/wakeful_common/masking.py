"""Finds secrets in text, by their shape or because they are known, and takes them out."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from wakeful_common.secret_shapes import OWN, PRIVATE_KEY_HEADER, shapes_in

MASK = "[secret]"
# Shorter values are stand-ins for keyless servers, such as "none", and replacing them would garble ordinary words.
SHORTEST_KNOWN_CHARS = 8
_REPEATED_LIMIT = 32  # how many of a text's own credentials are also looked for where nothing marks them
_UNSAFE_IN_URL = re.compile(r"[^A-Za-z0-9_.~-]+")  # not urllib, which the kernel may not import
_DUMMY = re.compile(r"[a-z-]{1,15}")  # "anything", "not-needed". An app password can be 16 such letters.
_EVERYDAY = re.compile(
    r"(?=.{1,15}\Z)(?:(?:[A-Z]?[a-z _-]+|[A-Z _-]+)[.!?*]*|[\d.,:+-]+)"  # a word or a number
    r"|\d{1,4}[-/.](?:\d\d?|[A-Za-z]{3})[-/.]\d{1,4}(?:[T ][\d:.+Z-]{1,22})?"  # a date
)
# Not between two letters or digits, unless the first ends an escape in JSON or a URL.
_WORD_EDGE = re.compile(r"(?<![A-Za-z0-9])|(?![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4})")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,64}[mK]")


class Secret(NamedTuple):
    kind: str
    value: str


class Finding(NamedTuple):
    start: int
    end: int
    secret: Secret


class KnownSecrets:
    """Secrets that are recognised exactly, whatever their shape: as they are, and as JSON or a URL spells them.

    Those that were learned from a text may be false alarms, so they match only as whole words.
    """

    def __init__(self, own: Iterable[str] = (), *, is_for_logs: bool = False) -> None:
        """Only a log can afford to lose an everyday word that is also a key."""
        self._is_for_logs = is_for_logs
        self._spellings: dict[str, Secret] = {}
        self.add_own(own)

    def add_own(self, values: Iterable[str]) -> None:
        self.add(Secret(OWN, value) for value in values)

    def add(self, secrets: Iterable[Secret]) -> None:
        distinctive = filter(self._is_distinctive, secrets)
        if added := {spelling: secret for secret in distinctive for spelling in _spellings_of(secret.value)}:
            # Longest first, since one may hold another. Replaced whole, since other threads may be reading.
            self._spellings = dict(sorted((added | self._spellings).items(), key=lambda pair: -len(pair[0])))

    def find(self, text: str) -> list[Finding]:
        findings = []
        for spelling, secret in self._spellings.items():
            if spelling in text:
                findings += (found := list(_occurrences(text, spelling, secret)))
                text = _blanked(text, found)  # so that no stretch is found twice
        return findings

    def mask(self, text: str) -> str:
        """Only these, and no shapes."""
        return _replaced(text, _merged(text, findings), _to_mask) if (findings := self.find(text)) else text

    def _is_distinctive(self, secret: Secret) -> bool:
        plain = _DUMMY if secret.kind == OWN else _EVERYDAY
        return len(secret.value) >= SHORTEST_KNOWN_CHARS and (self._is_for_logs or not plain.fullmatch(secret.value))


def _occurrences(text: str, spelling: str, secret: Secret) -> Iterator[Finding]:
    end = 0
    while (start := text.find(spelling, end)) >= 0:
        end = start + len(spelling)
        if secret.kind == OWN or (_WORD_EDGE.match(text, start) and _WORD_EDGE.match(text, end)):
            yield Finding(start, end, secret)


def _blanked(text: str, findings: list[Finding]) -> str:
    sizes = (end - start for start, end, _ in findings)
    return _replaced(text, findings, lambda _: "\0" * next(sizes))


def find(text: str, *known: KnownSecrets) -> list[Finding]:
    """In order, and none overlapping."""
    findings = [finding for each in known for finding in each.find(text)]
    if shaped := [Finding(start, end, Secret(kind, text[start:end])) for start, end, kind in shapes_in(text)]:
        repeated = KnownSecrets()
        repeated.add(finding.secret for finding in reversed(shaped[:_REPEATED_LIMIT]))
        findings += shaped + repeated.find(text)
    return _merged(text, findings) if findings else findings


def _replaced(text: str, findings: list[Finding], stand_in: Callable[[Secret], str]) -> str:
    pieces, position = [], 0
    for start, end, secret in findings:
        pieces += [text[position:start], stand_in(secret)]
        position = end
    return "".join([*pieces, text[position:]])


def substitute(text: str, known: Sequence[KnownSecrets], stand_in: Callable[[Secret], str]) -> str:
    """Text that holds a secret loses its terminal colours, which could split the secret or part it from its label."""
    if "\x1b" in text and (findings := find(plain := _COLOUR.sub("", text), *known)):
        return _replaced(plain, findings, stand_in)
    return _replaced(text, findings, stand_in) if (findings := find(text, *known)) else text


def mask(text: str, *known: KnownSecrets) -> str:
    return substitute(text, known, _to_mask)


def _to_mask(_: Secret) -> str:
    return MASK


class KeyLines:
    """Follows text that comes a line at a time, where no one line of a private key would be recognised."""

    _HEADER = re.compile(PRIVATE_KEY_HEADER)
    _BODY = re.compile(r"\s*(?:[A-Za-z0-9+/=]+|(?:Proc-Type|DEK-Info|Version|Comment): .*)")

    def __init__(self) -> None:
        self._is_inside = False

    def mask(self, line: str) -> str:
        if self._is_inside and self._BODY.fullmatch(line):
            return MASK
        self._is_inside = bool(self._HEADER.search(line)) and "-----END" not in line
        return line


def _spellings_of(value: str) -> Iterator[str]:
    yield value
    yield json.dumps(value)[1:-1]
    yield _UNSAFE_IN_URL.sub(lambda match: f"%{match[0].encode(errors='replace').hex('%').upper()}", value)


def _merged(text: str, findings: list[Finding]) -> list[Finding]:
    """Overlapping findings become one. If any part of it is Wakeful's own, all of it is."""
    merged: list[Finding] = []
    for finding in sorted(findings, key=lambda each: (each.start, -each.end)):
        if not merged or finding.start >= merged[-1].end:
            merged.append(finding)
        elif finding.end > merged[-1].end or finding.secret.kind == OWN:
            start, end, secret = merged[-1]
            kind = OWN if finding.secret.kind == OWN else secret.kind
            merged[-1] = Finding(start, max(end, finding.end), Secret(kind, ""))
    # Cut only now: doing so at each step of a long chain would take quadratic time.
    return [
        each if each.secret.value else each._replace(secret=Secret(each.secret.kind, text[each.start : each.end]))
        for each in merged
    ]
