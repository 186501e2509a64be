"""Makes the transcript's entry for an input, from its frame."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from wakeful_common.messages import (
    Address,
    CallOutcome,
    EntryKind,
    HistoryEntry,
    MessageState,
    Part,
    PastCall,
    SharedFile,
)
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.state.exchange import FORGOTTEN, Exchange
from wakeful_kernel.state.frame import CallStarted, Deferred, Forgot, Frame, Input, Noted, Said, Steered, Told
from wakeful_kernel.transcript.entry import Entry, Links, cut
from wakeful_kernel.transcript.transcript import Transcript
from wakeful_protocol.references import references_in
from wakeful_sdk import Sender

_MEDIA_ROUTE = "/api/v1/memory/media"


@dataclass(frozen=True)
class Recorder:
    """Adds each input to the transcript as it ends. The writes land with the input's outcome."""

    transcript: Transcript
    media: MediaCache
    registry: Registry

    @property
    def is_guarded(self) -> bool:
        return self.registry.is_guarded("post_action", "before_output")

    def record_command(self, item: Input, key: str, state: MessageState) -> None:
        entry = self.entry_of(Frame(item, key), state, None)
        self.transcript.add(replace(entry, whole=replace(entry.whole, kind="command")))

    def record(
        self, frame: Frame, state: MessageState, resident: str | None, scope: str, exchange: Exchange | None
    ) -> None:
        """`exchange` is what the conversation keeps of it, in `scope`."""
        if frame.input.is_aside:
            self.transcript.mark_begun()  # or a context that a job has written to would be taken for one of format 1
            return
        entry, noted = self.entry_of(frame, state, resident), list(frame.all(Noted))
        if exchange and any(step.has_forgotten for step in noted):  # its words would bring back what it was to forget
            entry = entry.without_answer()
            reply = None if state.reply is None else exchange.reply
            self.transcript.add(Entry(replace(entry.whole, text=exchange.messages[0].text, reply=reply)))
            return
        links = Links(
            scope,
            exchange.id if exchange else "",
            exchange.quoted if exchange else frozenset[Address]().union(*(step.found for step in noted)),
            frozenset[Address]().union(*(step.made for step in noted)),
            [step.message_id for step in frame.all(Steered)],
        )
        entry = replace(entry.without_answer() if exchange and exchange.reply == FORGOTTEN else entry, links=links)
        if left := entry.without({Address(step.scope, each) for step in frame.all(Forgot) for each in step.ids}):
            self.transcript.add(left)

    def entry_of(self, frame: Frame, state: MessageState, resident: str | None) -> Entry:
        item, (parts, calls) = frame.input, _course_of(frame, state.is_final)
        results = [said.message.text for said in frame.all(Said) if said.message.role == "tool"]
        attachments = self.files_in([item.text], item.sender)
        whole = HistoryEntry(
            item.id,
            item.text.partition("\n\n")[2] if item.reports_so_far else item.text,  # its heading is for the model
            datetime.fromtimestamp(item.accepted_at, UTC),
            state.status,
            state.reply,
            "" if state.reply is not None else _unfinished_text(frame),
            calls,
            changes=state.changes,
            key=frame.key,
            kind=_kind_of(item),
            user=item.sender.user,
            group=item.sender.group,
            topic=item.topic,
            channel=item.context.channel,
            resident=resident,
            parts=parts,
            attachments=attachments,
            files=[each for each in self.files_in(results, item.sender) if each not in attachments],
            error=state.error,
            cut_off=state.cut_off,
            while_busy=state.while_busy,
        )
        return Entry(whole, is_guarded=self.is_guarded)

    def files_in(self, texts: Iterable[str], sender: Sender) -> list[SharedFile]:
        whose = f"?group={_escaped(sender.group)}" if sender.group else ""
        whose = whose or (f"?user={_escaped(sender.user)}" if sender.user else "")
        found = {each.digest: each for text in texts for each in references_in(text)}.values()
        return [
            SharedFile(self.media.name_of(sender, digest), mime, reference, f"{_MEDIA_ROUTE}/{digest}{whose}")
            for reference, mime, digest in found
        ]


def _kind_of(item: Input) -> EntryKind:
    if item.reports_so_far:
        return "report"
    if item.teller:
        return "told"
    if item.injected and not (item.injected.channel and item.origin and item.origin.account):
        return "reminder" if item.has_answer else "prompt"
    return "steer" if item.steers else "message"


def _course_of(frame: Frame, has_ended: bool) -> tuple[list[Part], list[PastCall]]:
    """A message with no calls is the reply, which counts only as it was sent."""
    started = {step.call_id for step in frame.all(CallStarted)}
    results = {said.message.tool_call_id: said for said in frame.all(Said) if said.message.role == "tool"}
    deferred_at = max((place for place, step in enumerate(frame.steps) if isinstance(step, Deferred)), default=-1)
    parts, calls = list[Part](), list[PastCall]()
    for place, step in enumerate(frame.steps):
        if isinstance(step, Told):
            parts.append(Part("notice", step.text))
        elif isinstance(step, Said):
            kept = [call for call in step.message.tool_calls if place > deferred_at or call.id in started]
            if kept and step.message.text.strip():
                parts.append(Part("text", step.message.text))
            for call in kept:
                result = results.get(call.id)
                outcome = _outcome_of(result, call.id in started, has_ended)
                parts.append(Part("call", call=len(calls)))
                calls.append(PastCall(call.name, call.arguments, cut(result.message.text) if result else None, outcome))
    return parts, calls


def _outcome_of(result: Said | None, has_started: bool, has_ended: bool) -> CallOutcome:
    if result:
        return result.outcome
    if has_started:
        return "unknown" if has_ended else "running"
    return "not_run" if has_ended else "waiting"


def _unfinished_text(frame: Frame) -> str:
    """The preview outlasts its round, whose text is a part by then."""
    preview = "".join(frame.preview)
    said = [step.message.text for step in frame.all(Said) if step.message.tool_calls]
    return "" if frame.unanswered_calls or (said and said[-1].strip() == preview.strip()) else preview


def _escaped(name: str) -> str:
    return "".join(chr(byte) if bytes([byte]).isalnum() else f"%{byte:02X}" for byte in name.encode())
