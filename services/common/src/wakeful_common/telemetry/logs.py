"""Logging to stderr, with secrets taken out and the trace id put in."""

import logging
from collections import deque
from collections.abc import Iterable

from wakeful_common.masking import KnownSecrets, mask
from wakeful_common.telemetry import current_trace_id

_LENT_LIMIT = 256


class _LogSecrets:
    """What this process keeps out of its log, beside all that has a credential's shape."""

    def __init__(self) -> None:
        self.configured, self.lent = KnownSecrets(is_for_logs=True), KnownSecrets()
        self._newest_lent: deque[str] = deque(maxlen=_LENT_LIMIT)

    def lend(self, value: str) -> None:
        """A tool is about to get it, and may print it."""
        if value not in self._newest_lent:
            self._newest_lent.append(value)
            self.lent = KnownSecrets(self._newest_lent, is_for_logs=True)

    def mask(self, text: str) -> str:
        return mask(text, self.configured, self.lent)


withheld = _LogSecrets()
recent_lines: deque[str] = deque(maxlen=500)  # for diagnosis, where the log goes to no file


def redact(text: str, secrets: Iterable[str]) -> str:
    """For an error's text: without these secrets, or anything of a credential's shape."""
    return mask(text, KnownSecrets(secrets, is_for_logs=True))


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line, newline, rest = withheld.mask(super().format(record)).partition("\n")
        trace_id = current_trace_id()
        recent_lines.extend(each[:500] for each in [line, *rest.splitlines()[-3:]])
        return f"{line}{f' trace_id={trace_id}' if trace_id else ''}{newline}{rest}"


def start_logging(secrets: list[str]) -> None:
    withheld.configured.add_own(secrets)
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    # Libraries are heard from warnings up, Wakeful from information up.
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("wakeful"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
