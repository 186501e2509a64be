"""The limits that end a task: one on its rounds, after which the model sums up, and one on going round in circles."""

from collections import Counter

from msgspec.structs import replace

from wakeful_common.errors import WakefulError
from wakeful_common.messages import ModelRequest
from wakeful_common.settings import Settings
from wakeful_protocol.feedback import NOTHING_RAN
from wakeful_sdk import ChatMessage

_SUM_UP = (
    "<context>\nThis task has used all its rounds, so no further tool call will run. Reply to the person now: say what "
    "the task is, what you have done and found, and what is left to do.\n</context>"
)
_TOOLS_NAMED = 10


def is_out_of_rounds(messages: list[ChatMessage], settings: Settings) -> bool:
    return sum(bool(message.tool_calls) for message in messages) >= settings.round_limit


def asking_to_sum_up(request: ModelRequest) -> ModelRequest:
    """After the last result, so that the prefix stays and the input still ends the last user message."""
    messages = list(request.messages)
    place = max((n for n, message in enumerate(messages) if message.role == "tool"), default=-1)
    messages[place] = replace(messages[place], text=f"{messages[place].text}\n\n{_SUM_UP}")
    return replace(request, messages=messages)


def summed_up(answer: ChatMessage, tools_run: list[str], settings: Settings) -> ChatMessage:
    """The reply of a task that is out of rounds. Words that come with another call announce it, and sum up nothing."""
    summary = listing_of(tools_run) if answer.tool_calls else answer.text
    ending = f'[Paused at the limit of {settings.round_limit} rounds of tool calls. Say "continue" to carry on.]'
    return ChatMessage(role="assistant", text=f"{summary}\n\n{ending}".lstrip())


def listing_of(tools_run: list[str]) -> str:
    counts = Counter(tools_run)
    named = [name + f" ({count} times)" * (count > 1) for name, count in counts.items()][:_TOOLS_NAMED]
    return f"These tools have run: {', '.join(named)}{', and others' * (len(counts) > len(named))}." if named else ""


def check_for_cycle(messages: list[ChatMessage], settings: Settings) -> None:
    results = {message.tool_call_id: message.text for message in messages}
    calls = [(call.name, call.arguments, results.get(call.id)) for message in messages for call in message.tool_calls]
    repeats = settings.cycle_repeats
    for length in range(1, min(settings.cycle_limit_calls, len(calls) // repeats) + 1):
        if calls[-length * repeats :] == calls[-length:] * repeats:
            names = ", ".join(name for name, _, _ in calls[-length:])
            if all((each or "").startswith(NOTHING_RAN) for _, _, each in calls[-length:]):
                raise WakefulError(f"The model kept writing calls to {names} that could not run. Try another model.")
            raise WakefulError(
                f"The task was ended because it repeated {names} {repeats} times with the same results "
                "(WAKEFUL_CYCLE_REPEATS)."
            )
