"""What a conversation keeps of a task that has ended."""

from msgspec.structs import replace

from wakeful_common.messages import Address, MessageState
from wakeful_common.notes import shortened
from wakeful_common.terms import is_telling, telling_terms
from wakeful_kernel.extensions.registry import KERNEL, Registry, Tool
from wakeful_kernel.recall.stand_ins import with_stand_ins
from wakeful_kernel.state.exchange import Exchange, answer_in
from wakeful_kernel.state.frame import CallStarted, Forgot, Frame, Noted, Said, Steered
from wakeful_kernel.state.repair import repair
from wakeful_protocol.offers import MemoryPolicy
from wakeful_protocol.stages import FAILED
from wakeful_sdk import ChatMessage

_ENDINGS = {
    "stopped": "(This task was stopped before it was done.)",
    "failed": FAILED,
}
_OF_FORGETTING = ("(A request to forget or correct a memory.)", "(I used the memory tools for it.)")


def exchange_of(frame: Frame, state: MessageState, scope: str, registry: Registry) -> Exchange | None:
    item, began, messages = frame.input, frame.began, frame.messages
    if began is None or item.throwaway:
        return None
    # An input that a provider refuses would fail every later turn too, so a failure is kept only for its effects.
    # Or for its report, which nobody can send again.
    if state.status == "failed" and not (any(frame.all(CallStarted)) or item.reports_so_far):
        return None
    noted = list(frame.all(Noted))
    if any(step.has_forgotten for step in noted):  # its words would bring back what it was to forget
        said = [ChatMessage(role="user", text=_OF_FORGETTING[0]), ChatMessage(role="assistant", text=_OF_FORGETTING[1])]
        return Exchange(item.id, item.accepted_at, said, MemoryPolicy(no_memory=True))
    has_answered = messages and messages[-1].role == "assistant" and not messages[-1].tool_calls
    reasoning = messages.pop().reasoning if has_answered else None  # the conversation holds the reply as it was sent
    opening = ChatMessage(role="user", text=f"{item.speaker}: {began.text}" if item.speaker else began.text)
    if state.reply is None:
        ending = ChatMessage(role="assistant", text=_ENDINGS[state.status])
    else:
        ending = ChatMessage(role="assistant", text=state.reply, reasoning=reasoning)
    if not (whole := repair(map(_without_blocks, [opening, *messages, ending]))):
        return None
    exchange: Exchange | None = Exchange(
        item.id,
        item.accepted_at,
        whole,
        replace(item.memory, no_memory=True) if any(step.no_memory for step in frame.all(Steered)) else item.memory,
        {said.message.tool_call_id or "": said.memory for said in frame.all(Said) if said.memory != MemoryPolicy()},
        speaker=item.speaker,
        scene=item.scene,
        quoted=_quoted(frame.recalled, began.text, whole).union(*(step.found for step in noted)),
        made=frozenset[Address]().union(*(step.made for step in noted)),
        has_acted=any(tool and _can_act(tool) for tool in map(registry.tool, frame.started_tools)),
        sender=item.sender if item.sender.group else None,
        is_report=item.reports_so_far > 0,
        has_reply=state.reply is not None and whole[-1] is ending,
    )
    exchange = exchange and with_stand_ins(exchange, frame, registry)
    for step in frame.all(Forgot):
        exchange = exchange and exchange.without(scope, step.scope, step.ids)
    return exchange and exchange.without_copies(frame.forgotten_terms)


def _can_act(tool: Tool) -> bool:
    return tool.plugin != KERNEL and not tool.offer.read_only


def _without_blocks(message: ChatMessage) -> ChatMessage:
    """Thinking that is bound to a model's request is good only within its task."""
    reasoning = message.reasoning
    return replace(message, reasoning=replace(reasoning, blocks=[])) if reasoning and reasoning.model else message


def _quoted(notes: dict[Address, str], asked: str, messages: list[ChatMessage]) -> frozenset[Address]:
    """The notes from which the answer has a telling word that the question lacks."""
    if not notes:
        return frozenset()
    new_terms = telling_terms(answer_in(messages)) - telling_terms(shortened(asked))
    return frozenset(address for address, text in notes.items() if is_telling(new_terms & telling_terms(text)))
