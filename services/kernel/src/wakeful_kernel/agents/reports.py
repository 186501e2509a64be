"""What comes back to a conversation when work that it handed over has ended."""

from wakeful_common.messages import MessageState
from wakeful_kernel.extensions.registry import KERNEL
from wakeful_kernel.state.exchange import Exchange
from wakeful_kernel.state.frame import Frame, Injected, Input, Parent
from wakeful_kernel.state.in_groups import REPORT_PREFIX
from wakeful_protocol.offers import MemoryPolicy
from wakeful_sdk import ChatMessage

_ENDED = "The work that you handed over as {} has {}. This is its report, and no message from the person. Pass it on."


def as_parent(frame: Frame) -> Parent:
    item = frame.input
    return Parent(item.id, item.origin, frame.allowed_tools, item.reports_so_far, bool(item.memory.no_memory))


def report_of(job: Frame, state: MessageState, footer: str, now: float) -> Input | None:
    """None for a job that was stopped, since a person did that."""
    item = job.input
    if (parent := item.parent) is None or state.status == "stopped":
        return None
    heading = _ENDED.format(item.id, "ended" if state.status == "done" else "failed")
    return Input(
        id=REPORT_PREFIX + item.id,
        text="\n\n".join(filter(None, [heading, state.reply, state.error, footer])),
        level=0,
        sender=item.sender,
        accepted_at=now,
        fingerprint="",
        origin=parent.origin,
        topic=item.topic,
        allowed_tools=parent.allowed_tools,
        injected=Injected(KERNEL, memory=MemoryPolicy(no_memory=True)) if parent.no_memory else None,
        trace=item.trace,
        sources=job.sources,
        typed=item.own_words,
        reports_so_far=parent.reports_so_far + 1,
    )


def stop_notice_of(job: Input) -> Exchange:
    """For the conversation that asked, whose model would otherwise go on promising a report."""
    said = [
        ChatMessage(role="user", text=f"(The work that you handed over as {job.id} was stopped, and makes no report.)"),
        ChatMessage(role="assistant", text="(Noted.)"),
    ]
    speaker = job.sender if job.sender.group else None
    return Exchange(REPORT_PREFIX + job.id, job.accepted_at, said, MemoryPolicy(no_memory=True), sender=speaker)
