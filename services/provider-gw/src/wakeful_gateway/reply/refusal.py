"""A provider's refusal: what it means, and the sentence that tells a person what to do about it."""

import re
from http import HTTPStatus

from wakeful_common.masking import KnownSecrets, mask
from wakeful_gateway.attempt import AttemptError, Kind, TooLongError
from wakeful_gateway.scripting.adapter import Failure

_QUOTE_LIMIT_CHARS = 300
_TRANSIENT_STATUSES = (408, 409, 429, *range(500, 600))
_NOTICE_STATUSES = (401, 403, 404, 410)

# Other wordings are found out by trying. These save that, and a group is the model's window.
_TOO_LONG = re.compile(
    "|".join(
        [
            r"maximum context length (?:is|of) (\d+)",  # OpenAI, DeepSeek, vLLM, OpenRouter
            r"input tokens exceed the configured limit of (\d+)",  # OpenAI
            r"prompt is too long: \d+ tokens > (\d+)",  # Anthropic
            r"exceed context limit: \d+ \+ \d+ > (\d+)",  # Anthropic
            r"exceeds the maximum number of tokens allowed(?: \(?(\d+))?",  # Gemini
            r"too large for model with (\d+) maximum context",  # Mistral
            r"exceeded model token limit(?:: (\d+))?",  # Kimi
            r"body too large for .{1,80}? max size: (\d+) tokens",  # GitHub
            r"exceeds the available context size(?: \((\d+))?",  # llama.cpp
            r"longer than the model's context length \((\d+)",  # SGLang
            r"longer than the maximum model length of (\d+)",  # vLLM
            r"range of input length should be \[1, (\d+)",  # DashScope
            r"context size has been exceeded",  # LM Studio
            r"reduce the length of the messages",  # Groq
            r"prompt (?:is )?too long|(?:exceeds|greater than) the (?:model's )?context (?:length|window)",
        ]
    ),
    re.IGNORECASE,
)


class RefusalError(Exception):
    """`status` is None if the failure came inside a stream. `Route` repairs or explains these: none gets past it."""

    def __init__(self, failure: Failure, status: int | None = None, *, is_after_text: bool = False) -> None:
        self.failure, self.status, self.is_after_text = failure, status, is_after_text
        if failure.kind in ("", "too_long") and (matches := list(_TOO_LONG.finditer(failure.message))):
            failure.kind = "too_long"
            windows = (int(digits) for match in matches for digits in match.groups() if digits and len(digits) < 10)
            failure.window_tokens = failure.window_tokens or next(windows, None)

    def explained(self, prefix: str, key_advice: str, notice: str, secrets: KnownSecrets) -> AttemptError:
        """`prefix` begins the names of the provider's variables. `key_advice` says where its key is changed."""
        failure, status = self.failure, self.status
        said = self._quoted(secrets)
        if failure.kind == "too_long" or status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return TooLongError(f"the request is too long ({said}); send less at once", failure.window_tokens)
        advice = failure.advice or (notice if status in _NOTICE_STATUSES else "")
        if failure.kind == "quota" or status == HTTPStatus.PAYMENT_REQUIRED:
            return AttemptError(f"{said}; {advice or 'check the balance and limits of your account there'}")
        if failure.kind == "bad_key" or (status in (401, 403) and not failure.advice):
            # Its own words are left out, because they often quote part of the key.
            refused = f"the key was refused (HTTP {status})" if status else "the key was refused"
            may_be_content = status == HTTPStatus.FORBIDDEN and not failure.kind  # as OpenRouter's moderation is
            message = "; ".join(filter(None, [refused, key_advice, advice]))
            return AttemptError(message, None, "refusal", said) if may_be_content else AttemptError(message)
        if advice:
            return AttemptError(f"{said}; {advice}")
        if failure.kind == "bad_call" and not self.is_after_text:
            return AttemptError(f"it kept writing tool calls that cannot be read ({said}); choose another model")
        if status is None or status in _TRANSIENT_STATUSES:
            # Local servers answer 500, or fail in mid-stream, over a full window or a template's objection.
            kind: Kind = "fault" if status in (None, HTTPStatus.INTERNAL_SERVER_ERROR) else "outage"
            return AttemptError(f"{said}; try again later", failure.retry_after_s or 0, kind, said)
        if status == HTTPStatus.NOT_FOUND or status < HTTPStatus.BAD_REQUEST:
            kind = "refusal" if status in (HTTPStatus.OK, HTTPStatus.NOT_FOUND) else "final"
            return AttemptError(f"check WAKEFUL_MODEL and {prefix}_BASE_URL, as it answered {said}", None, kind)
        if "temperature" in failure.message:
            return AttemptError(f"{said}; unset WAKEFUL_TEMPERATURE", None, "refusal")
        return AttemptError(f"{said}; check the model's name, or choose another model", None, "refusal", said)

    def _quoted(self, secrets: KnownSecrets) -> str:
        # Providers quote what they were sent. Redact first: a cut could split a key.
        words = " ".join(mask(self.failure.message, secrets).split())[:_QUOTE_LIMIT_CHARS].rstrip(". ")
        origin = f"HTTP {self.status}" if self.status else "it failed in mid-reply"
        return f"{origin}: {words}" if words else origin
