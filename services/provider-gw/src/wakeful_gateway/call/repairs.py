"""Changes to a refused request that may get it accepted. None is stored with the conversation."""

import re
from http import HTTPStatus
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.messages import ModelRequest
from wakeful_common.settings import Effort
from wakeful_gateway.call.alternation import has_gaps
from wakeful_gateway.reply.refusal import RefusalError
from wakeful_sdk import ChatMessage

BAD_CALL_RETRIES = 2
PICTURE_LEFT_OUT = "[A picture was left out here, because the model did not accept it.]"
_FEEDBACK = (
    "Your last tool call could not be read, and nothing was run ({cause}). "
    "Call one of the listed tools with JSON arguments that fit its schema, or answer in words."
)
_CAUSE_LIMIT_CHARS = 1000
_BAD_REQUEST_STATUSES = (400, 413, 415, 422)
_ABOUT_PICTURES = re.compile(r"image|\bvision|multi-?modal", re.IGNORECASE)
_ABOUT_EFFORT = re.compile(r"effort|reasoning|think", re.IGNORECASE)
# Towards the levels that most models have. After those, none is sent.
_NEXT_EFFORT: dict[Effort, Effort] = {"none": "low", "minimal": "low", "max": "xhigh", "xhigh": "high"}


class RequestOptions(Struct, frozen=True):
    """How a model is asked. A change that gets a request accepted is kept, so that it is refused only once."""

    effort: Effort | None = None
    is_plain: bool = False  # no cache points, or other options that a request can do without
    fills_gaps: bool = False  # see `alternating`


class Repairs:
    """Changes a refused request so that it can be sent again, within one attempt.

    `has_answered` tells that the model has taken a request with these options before.
    """

    def __init__(self, options: RequestOptions, *, has_answered: bool, may_fill_gaps: bool) -> None:
        self.options, self._has_answered, self._may_fill_gaps = options, has_answered, may_fill_gaps
        self.last_change: dict[str, Any] = {}  # to the options. Only the last repair is known to have been needed
        self._bad_calls = 0

    def repaired(self, request: ModelRequest, refusal: RefusalError) -> ModelRequest | None:
        """None if nothing is left to try."""
        if refusal.is_after_text:  # only a new attempt can take back what was shown
            return None
        failure, self.last_change = refusal.failure, {}
        if failure.kind == "bad_call" and self._bad_calls < BAD_CALL_RETRIES:
            self._bad_calls += 1
            feedback = ChatMessage(role="user", text=_FEEDBACK.format(cause=failure.message[:_CAUSE_LIMIT_CHARS]))
            return replace(request, messages=[*request.messages, feedback])
        if failure.kind == "bad_reasoning":
            stripped = [_without_reasoning(message) for message in request.messages]
            if stripped != request.messages:
                return replace(request, messages=stripped)
        has_pictures = bool(request.pictures) and not failure.kind
        if has_pictures and _ABOUT_PICTURES.search(failure.message):  # llama.cpp's is a 500
            return _without_pictures(request)
        if change := self._change_of_manner(request, refusal):
            self.options, self.last_change = replace(self.options, **change), change
            return request
        # Many refusals of a picture do not name it: "content must be a string".
        return _without_pictures(request) if has_pictures and refusal.status in _BAD_REQUEST_STATUSES else None

    def _change_of_manner(self, request: ModelRequest, refusal: RefusalError) -> dict[str, Any]:
        failure, options = refusal.failure, self.options
        if failure.kind == "bad_option" and not options.is_plain:
            return {"is_plain": True}
        is_bad_request = refusal.status in _BAD_REQUEST_STATUSES
        may_be_template = refusal.status == HTTPStatus.INTERNAL_SERVER_ERROR  # llama.cpp's, when a template objects
        if failure.kind not in ("", "bad_reasoning") or failure.advice or not (is_bad_request or may_be_template):
            return {}
        if options.effort and (_ABOUT_EFFORT.search(failure.message) or (is_bad_request and not self._has_answered)):
            return {"effort": _NEXT_EFFORT.get(options.effort)}
        if self._may_fill_gaps and not options.fills_gaps and has_gaps(request):
            return {"fills_gaps": True}
        return {}


def _without_reasoning(message: ChatMessage) -> ChatMessage:
    return replace(message, reasoning=None, tool_calls=[replace(call, signature=None) for call in message.tool_calls])


def _without_pictures(request: ModelRequest) -> ModelRequest:
    messages = [
        replace(message, text=f"{message.text}\n\n{PICTURE_LEFT_OUT}".lstrip())
        if position in request.pictures
        else message
        for position, message in enumerate(request.messages)
    ]
    return replace(request, messages=messages, pictures={})
