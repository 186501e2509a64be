"""Known faults, by what they leave in a log. Causes come before their effects."""

import re
from typing import NamedTuple

_KNOWN = [
    ("The disk is full", r"No space left on device|disk is full|MISCONF", "Free some space."),
    (
        "A store is damaged",
        r"disk image is malformed|file is not a database",
        "Restore a backup, with `wakeful restore`.",
    ),
    ("The data folder cannot be written", r"readonly database|Read-only file system", "Check its owner and its disk."),
    ("A store is of a newer format", r"written by a newer Wakeful", "Upgrade Wakeful."),
    (
        "Memory ran out",
        r"MemoryError|Cannot allocate memory|used over [\d,]+ MiB",
        "Raise the limit, or mend the leak.",
    ),
    ("File descriptors ran out", r"Too many open files", "Raise `ulimit -n`, or mend the leak."),
    (
        "Two Wakefuls get in each other's way",
        r"Port \d+ is in use|database is locked|lost (the|its) lease",
        "Stop one.",
    ),
    ("A key was refused", r"HTTP 40[13]\b|[Ii]nvalid.api.key|WRONGPASS|Authorization Violation", "Set a valid key."),
    ("A provider's quota or rate was passed", r"HTTP (402|429)\b|insufficient_quota", "Wait, pay, or add a fallback."),
    ("A certificate was refused", r"CERTIFICATE_VERIFY_FAILED", "Check the clock, and set SSL_CERT_FILE for a proxy."),
    ("A name did not resolve", r"Name or service not known|failure in name resolution", "Check the address, and DNS."),
    (
        "A server could not be reached",
        r"Connection refused|Cannot connect to|cannot be reached",
        "Start it, or correct its address.",
    ),
    ("A library is missing", r"No module named", "Install it, or add it to the plugin's dependencies."),
    ("Something was not permitted", r"Permission denied", "Check the file's owner, or the plugin's grants."),
    ("A plugin keeps crashing", r"so it is parked", "Read its log, mend it, and restart it."),
    ("A plugin crashed", r"Plugin \S+: it crashed", "diag_triage tells why."),
    ("Wakeful hit a bug of its own", r"hit a bug", "Report it, with the traceback in the log."),
]
_EXAMPLE_LIMIT_CHARS = 240


class Signature(NamedTuple):
    fault: str
    lines: list[str]
    fix: str

    def __str__(self) -> str:
        times = "once" if len(self.lines) == 1 else f"{len(self.lines):,} times"
        return f"{self.fault} ({times}). {self.fix} Last seen: {self.lines[-1].strip()[:_EXAMPLE_LIMIT_CHARS]}"


def scan(log: list[str]) -> list[Signature]:
    """A line counts for the first fault that it shows."""
    signs = {re.compile(pattern): Signature(fault, [], fix) for fault, pattern, fix in _KNOWN}
    for line in log:
        if sign := next((sign for pattern, sign in signs.items() if pattern.search(line)), None):
            sign.lines.append(line)
    return [sign for sign in signs.values() if sign.lines]
