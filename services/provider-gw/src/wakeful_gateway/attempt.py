"""How one attempt to get a reply from a provider fails."""

from typing import Literal

from wakeful_common.errors import WakefulError
from wakeful_common.telemetry.logs import redact

_LEAST_WINDOW_TOKENS = 512
_CAUSE_LIMIT_CHARS = 500

Kind = Literal[
    "outage",  # passes by itself
    "fault",  # is an outage, unless the model answers other requests
    "refusal",  # is final, unless the model answers other requests
    "empty",  # the request was accepted, and drew no answer
    "final",  # takes the owner to mend
]


class AttemptError(WakefulError):
    """`retry_after_s` is the least time to wait before another attempt, or None if a prompt one would not help.

    `reason` is the message without its advice, which would mislead if the request turns out to be at fault.
    """

    def __init__(
        self, message: str, retry_after_s: float | None = None, kind: Kind = "final", reason: str | None = None
    ) -> None:
        super().__init__(message)
        self.retry_after_s, self.kind, self.reason = retry_after_s, kind, reason or message


class TooLongError(AttemptError):
    """The request does not fit the model's window. `window_tokens` is its size, if the provider has named it."""

    def __init__(self, message: str, window_tokens: int | None = None) -> None:
        super().__init__(message)
        self.window_tokens = plausible_window(window_tokens)


def plausible_window(tokens: int | None) -> int | None:
    """No request would fit in a smaller one, so a provider that reports it is mistaken."""
    return tokens if tokens and tokens >= _LEAST_WINDOW_TOKENS else None


def cause_of(error: WakefulError, secrets: list[str]) -> str:
    """Providers quote what they were sent. Redact first: a cut could split a key."""
    return " ".join(redact(str(error), secrets).split())[:_CAUSE_LIMIT_CHARS].rstrip(".")
