"""Shortens a request that is too long for its model's window, or that the provider refuses.

What the task can best do without goes first, half of it at a time:

1. past turns, oldest first, while they are a large part of the request;
2. the task's older results, which become stubs;
3. the long arguments of its calls;
4. the other past turns, but for the last, which may say what the task is;
5. the ends of its newest results, and the last turn's calls;
6. the last turn.

A cut stays for the rest of the task, so that the prefix of its requests changes seldom.
"""

from collections.abc import Awaitable, Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from wakeful_common.errors import RefusedError, WindowError
from wakeful_common.messages import ModelReply, ModelRequest
from wakeful_kernel.conversation import prompt, stubs
from wakeful_kernel.state.token_budget import size_of, size_of_request
from wakeful_sdk import ChatMessage

_TOO_LONG = (
    "This message and its tool results are too long for the model even without the earlier conversation, "
    "so send less at a time or choose a model with a larger window."
)
_REFUSED = (
    "Leaving out the earlier conversation did not help, so the cause is in this message or in what its tools gave. "
    "Send less at a time, ask in another way, or choose another model."
)
_SHARE_AFTER_CUT = 0.7
_HISTORY_SHARE = 0.2  # that a long task leaves to the past turns, which may say what it is for
_USEFUL_RESULT_CHARS, _LEAST_RESULT_CHARS = 2000, 500
_ALL, _NONE = slice(None), slice(0, 0)


class _Cuts(NamedTuple):
    turns: slice = _ALL  # the past turns that stay, counted from the newest
    has_past_calls: bool = True  # or else those turns are only their input and reply
    has_notes: bool = True
    results: dict[str | None, int] = {}  # noqa: RUF012 - by call id, the characters that stay
    calls: frozenset[str] = frozenset()  # the first of each round whose arguments are shortened


_Send = Callable[[ModelRequest], Awaitable[ModelReply]]
# Told which past turns a provider accepts, and what it said to more. True if later requests will hold only those.
_OnRefused = Callable[[slice, WindowError | RefusedError], Awaitable[bool]]


class WindowFitter:
    """Remembers what has been cut from one task's requests, whose `stable_messages` are the past turns."""

    def __init__(self) -> None:
        self._cuts = _Cuts()

    async def ask(self, whole: ModelRequest, budget: int, send: _Send, on_refused: _OnRefused) -> ModelReply:
        request = _cut(whole, self._cuts)
        if size_of_request(request) > budget:  # some servers cut, and do not say
            self._cuts = _within(budget, whole, self._cuts)
            request = _cut(whole, self._cuts)
        try:
            return await send(request)
        except (WindowError, RefusedError) as first:
            before, refused, error = self._cuts, request, first
        for cuts in _further(whole, before, is_cause_unknown=isinstance(error, RefusedError)):
            if (request := _cut(whole, cuts)) == refused:
                continue
            try:
                reply = await send(replace(request, is_retry=True))
            except (WindowError, RefusedError) as again:
                before, refused, error = cuts, request, again
                continue
            is_history_the_cause = cuts.turns != before.turns
            is_hidden = is_history_the_cause and await on_refused(cuts.turns, error)
            self._cuts = cuts._replace(turns=_ALL) if is_hidden else cuts
            return reply
        raise type(error)(f"{error} {_TOO_LONG if isinstance(error, WindowError) else _REFUSED}") from None


def _within(budget: int, request: ModelRequest, start: _Cuts) -> _Cuts:
    cuts = start
    for cuts in _mild_cuts(request, start):
        if size_of_request(_cut(request, cuts)) <= budget * _SHARE_AFTER_CUT:
            return cuts
    for harsher in (cuts, *_harsh_cuts(request, cuts, is_cause_unknown=False)):
        if size_of_request(_cut(request, harsher)) <= budget:
            return harsher
    return cuts._replace(turns=_NONE)  # the window may be larger than is known, so the provider decides


def _further(request: ModelRequest, start: _Cuts, is_cause_unknown: bool) -> Iterator[_Cuts]:
    if is_cause_unknown:  # a turn that was left out for what it says comes back as a note
        yield (start := start._replace(has_notes=False))
    cuts = start
    for cuts in _mild_cuts(request, start):
        yield cuts
    yield from _harsh_cuts(request, cuts, is_cause_unknown)


def _mild_cuts(request: ModelRequest, cuts: _Cuts) -> Iterator[_Cuts]:
    turns, share = _past_turns(request), size_of_request(_cut(request, cuts)) * _HISTORY_SHARE
    while len(kept := turns[cuts.turns]) > 1 and size_of(request.messages[kept[0].start : kept[-1].stop]) > share:
        yield (cuts := _with_newer_half(cuts, len(kept)))
    own = request.messages[request.stable_messages :]
    newest_round = max((place for place, message in enumerate(own) if message.tool_calls), default=0)
    older = [each.tool_call_id for each in own[:newest_round] if each.role == "tool" and _is_long(each)]
    while whole := [call_id for call_id in older if cuts.results.get(call_id) != 0]:
        yield (cuts := cuts._replace(results=cuts.results | dict.fromkeys(whole[: (len(whole) + 1) // 2], 0)))
    rounds = [each.tool_calls[0].id for each in own[:newest_round] if each.tool_calls]
    while long := [call_id for call_id in rounds if call_id not in cuts.calls]:
        yield (cuts := cuts._replace(calls=cuts.calls.union(long[: (len(long) + 1) // 2])))


def _harsh_cuts(request: ModelRequest, cuts: _Cuts, is_cause_unknown: bool) -> Iterator[_Cuts]:
    turns = _past_turns(request)
    while (count := len(turns[cuts.turns])) > 1:
        yield (cuts := _with_newer_half(cuts, count))
    own = request.messages[request.stable_messages :]
    yield (cuts := cuts._replace(calls=frozenset(each.tool_calls[0].id for each in own if each.tool_calls)))
    shown = {m.tool_call_id: cuts.results.get(m.tool_call_id, len(m.text)) for m in own if m.role == "tool"}
    limit_chars = max(shown.values(), default=0)
    for least_chars in (_USEFUL_RESULT_CHARS, _LEAST_RESULT_CHARS):
        while limit_chars // 2 >= least_chars:
            limit_chars //= 2
            longer = [call_id for call_id, chars in shown.items() if chars > limit_chars]
            yield (cuts := cuts._replace(results=cuts.results | dict.fromkeys(longer, limit_chars)))
        if not is_cause_unknown:  # or else a result that is refused would be taken for a lack of room
            yield (cuts := cuts._replace(has_past_calls=False))
    if is_cause_unknown and len(turns) > 1:  # all but the newest were accepted a turn ago
        yield cuts._replace(turns=slice(None, -1))
    yield cuts._replace(turns=_NONE)


def _with_newer_half(cuts: _Cuts, count: int) -> _Cuts:
    stop = cuts.turns.stop
    return cuts._replace(turns=slice((stop or 0) - count // 2, stop))


def _is_long(message: ChatMessage) -> bool:
    return len(message.text) > stubs.SHORT_CHARS


def _past_turns(request: ModelRequest) -> list[range]:
    """A user message that follows a tool's result has joined a turn, and starts none."""
    past = request.messages[: request.stable_messages]
    starts = [n for n, message in enumerate(past) if not n or (message.role, past[n - 1].role) == ("user", "assistant")]
    return [range(start, stop) for start, stop in pairwise([*starts, len(past)])]


def _cut(request: ModelRequest, cuts: _Cuts) -> ModelRequest:
    if cuts == _Cuts():
        return request
    turns = _past_turns(request)[cuts.turns]
    past = [place for turn in turns for place in turn if cuts.has_past_calls or place in (turn[0], turn[-1])]
    own = [_shortened(message, cuts) for message in request.messages[request.stable_messages :]]
    if own and not cuts.has_notes:
        own[0] = replace(own[0], text=prompt.without_notes(own[0].text))
    places = [*past, *range(request.stable_messages, len(request.messages))]
    return replace(
        request,
        messages=[*(request.messages[place] for place in past), *own],
        stable_messages=len(past),
        pictures={new: request.pictures[old] for new, old in enumerate(places) if old in request.pictures},
    )


def _shortened(message: ChatMessage, cuts: _Cuts) -> ChatMessage:
    if message.role == "tool" and message.tool_call_id in cuts.results:
        return stubs.with_short_result(message, cuts.results[message.tool_call_id])
    if message.tool_calls and message.tool_calls[0].id in cuts.calls:
        return stubs.with_short_calls(message)
    return message
