"""What a plugin prints, and what happens to it: kept for `wakeful plugin logs`, and copied to the kernel's log."""

import itertools
import logging
import time
from collections import deque

from wakeful_common.masking import KeyLines, KnownSecrets
from wakeful_common.messages import LogLine
from wakeful_common.telemetry.logs import withheld

_log = logging.getLogger(__name__)

KEPT_LINES = 1000
LINE_LIMIT_CHARS = 2000
_LIMIT_BYTES_PER_S = 64 * 1024
_LIMIT_LINES_PER_S = 1000
_LIMIT_NOTES_PER_S = 30


class PluginLog:
    """Keeps a plugin's latest lines of output, with secrets masked and floods dropped."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._numbers = itertools.count(1)
        self._second = 0
        self._room_bytes = self._room_lines = self._room_notes = 0
        self._unfinished = b""
        self.lines: deque[LogLine] = deque(maxlen=KEPT_LINES)
        self._key_lines = KeyLines()
        self.secrets = KnownSecrets()

    def note(self, text: str, level: int = logging.INFO) -> None:
        """The kernel's own words. A plugin can set them off, so they too have a rate."""
        self._refill()
        self._room_notes -= 1
        if self._room_notes < 0:
            return
        _log.log(level, "Plugin %s: %s", self._name, self._keep(f"wakeful: {text}").removeprefix("wakeful: "))

    def write(self, data: bytes) -> None:
        """The plugin's, up to a rate."""
        self._refill()
        if self._room_bytes < 0 or self._room_lines < 0:
            return
        *lines, self._unfinished = (self._unfinished + data[: self._room_bytes]).split(b"\n")
        shown = lines[: self._room_lines]
        self._room_bytes, self._room_lines = self._room_bytes - len(data), self._room_lines - len(lines)
        if self._room_bytes < 0 or self._room_lines < 0 or len(self._unfinished) > _LIMIT_BYTES_PER_S:
            shown, self._unfinished = [*shown, self._unfinished[:200] + b" [more output was dropped]"], b""
        texts = (line.decode(errors="replace").rstrip() for line in shown if line.strip())
        if kept := [self._keep(self._key_lines.mask(text)) for text in texts]:
            _log.info("[%s] %s", self._name, "\n    ".join(kept))

    def without_secrets(self, text: str) -> str:
        """Only those it was configured with. What else it returns may yet become a placeholder."""
        return self.secrets.mask(text)

    def masked(self, text: str) -> str:
        """For a log or a status."""
        return withheld.mask(self.without_secrets(text))

    def _refill(self) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._room_notes = second, _LIMIT_NOTES_PER_S
            self._room_bytes, self._room_lines = _LIMIT_BYTES_PER_S, _LIMIT_LINES_PER_S

    def _keep(self, text: str) -> str:
        # Escapes would otherwise reach the owner's terminal.
        text = "".join(each if each.isprintable() else " " for each in self.masked(text)[:LINE_LIMIT_CHARS])
        self.lines.append(LogLine(next(self._numbers), time.time(), text))
        return text
