"""Tasks and exchanges that were stored before outside text was tracked. Only the tag around a result tells it there."""

from msgspec.structs import replace

from wakeful_common.messages import Source
from wakeful_kernel.state.frame import Frame, Said
from wakeful_sdk import ChatMessage

EARLIER_TASK = Source("task")


def is_tagged(message: ChatMessage) -> bool:
    return message.role == "tool" and message.text.startswith("<untrusted>")


def with_outside_text_marked(frame: Frame) -> Frame:
    if not frame.sources and any(map(is_tagged, frame.messages)):
        frame.input = replace(frame.input, sources=[EARLIER_TASK])
        frame.steps = [replace(step, provenance="derived") if isinstance(step, Said) else step for step in frame.steps]
    return frame
