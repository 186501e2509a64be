"""What later tasks are shown of one that has read outside text: only what its person typed or has read."""

from msgspec.structs import replace

from wakeful_kernel.conversation.stubs import outside_stub, rewritten
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.state.exchange import Exchange
from wakeful_kernel.state.frame import CallStarted, Frame, Said, Steered
from wakeful_sdk import ChatMessage


def with_stand_ins(exchange: Exchange, frame: Frame, registry: Registry) -> Exchange:
    if not frame.sources:
        return exchange
    item, messages = frame.input, exchange.messages
    provenance = {said.message.tool_call_id: said.provenance for said in frame.all(Said)}
    # The person's own part of each message that came with outside text
    typed = {step.text: step.typed for step in frame.all(Steered) if step.typed is not None}
    typed |= {messages[0].text: item.typed} if item.sources and item.typed is not None else {}
    # Nobody reads a resident's reply, and a reminder's is its outside text itself.
    is_reply_outside = item.parent or (item.has_answer and item.sources)
    seen = frame.typed if is_reply_outside else f"{frame.typed}\n{exchange.reply}"

    def stand_in(message: ChatMessage) -> ChatMessage:
        if item.teller:  # a name in the user's turn would count as typed by them
            passed_on = f"I passed on a message from {item.teller}. {outside_stub(message.text)}"
            return replace(message, text="(A message has come for them.)" if message.role == "user" else passed_on)
        if message.role == "user":
            return _input_stand_in(message, typed.get(message.text))
        if message.role == "tool":
            if provenance.get(call_id := message.tool_call_id or "", "own") == "own":
                return message
            has_worked = CallStarted(call_id) in frame.steps and not message.text.startswith("Error")
            return replace(message, text="This call failed. " * (not has_worked) + outside_stub(message.text))
        if message.tool_calls and not frame.sources_behind(message.tool_calls[0].id):
            return message
        schemas = [str(tool.spec.parameters) for call in message.tool_calls if (tool := registry.tool(call.name))]
        known = "\n".join([seen, *schemas])  # a schema has the choices of an argument
        return rewritten(message, lambda text: text if text in known else outside_stub(text))

    stand_ins = {place: shown for place, each in enumerate(messages) if (shown := stand_in(each)) != each}
    first_hand = [call_id for call_id, each in provenance.items() if call_id and each == "first_hand"]
    return replace(exchange, sources=frame.sources, stand_ins=stand_ins, first_hand=first_hand)


def _input_stand_in(message: ChatMessage, typed: str | None) -> ChatMessage:
    if typed is None:
        return message
    kept = typed if typed in message.text else ""  # or else a handler has changed it
    return replace(message, text=f"{outside_stub(message.text)}\n\n{kept}".strip())
