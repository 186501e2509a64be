"""Brings the chat of format 1, which had no transcript, into it.

The contexts come at the first start, in one write. That write also lists the scopes whose archived exchanges are
still to come. Those follow from memory whenever it can be reached, and each page of them is written with the place to
go on from. Nothing more is archived in a scope until then, so all that its memory holds of the chat is from before.
"""

import asyncio
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from wakeful_common.errors import UnavailableError
from wakeful_common.messages import CallOutcome, HistoryEntry, Listing, Part, PastCall, Status
from wakeful_common.scopes import RESIDENT_PREFIX, audience_in
from wakeful_kernel.conversation.context import SUMMARY_KEY, Conversations
from wakeful_kernel.conversation.long_term import LongTerm
from wakeful_kernel.state.exchange import Exchange
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.transcript.entry import Entry, Links, cut
from wakeful_kernel.transcript.recorder import Recorder
from wakeful_kernel.transcript.transcript import Backlog
from wakeful_sdk import Recollection, Sender

_PAGE_DOCUMENTS = 200
_SPOKEN_ID = re.compile(r"(turn-[0-9a-f]{16})/(input|reply)")
# Format 1 recorded how a task or a call had ended only in these words.
_ENDINGS: dict[str, Status] = {
    "(This task was stopped before it was done.)": "stopped",
    "(This task failed before it was done.)": "failed",
}
_RESULTS: dict[str, CallOutcome] = {
    "Error: ": "failed",
    "The owner denied this call.": "denied",
    "The owner did not answer in time": "denied",
    "Wakeful restarted while this call was running": "unknown",
    "This call has no result": "unknown",
}


@dataclass(frozen=True)
class Migration:
    """An exchange gets the same key from a context as from memory, so one that is in both comes once."""

    recorder: Recorder
    conversations: Conversations
    long_term: LongTerm
    journal: Journal

    async def begin(self) -> asyncio.Future[None] | None:
        """Call it before any task runs. It gives its write, if there is anything to migrate."""
        transcript, scopes = self.recorder.transcript, list(self.conversations.index)
        if not scopes or await transcript.has_begun():
            return None
        entries = [
            await self._with_outcome(self._of_exchange(scope, exchange))
            for scope in scopes
            for key, exchange in (await self.journal.exchanges(scope)).items()
            if key != SUMMARY_KEY and _is_persons(scope, exchange.scene)
        ]
        for entry in entries:
            transcript.add(entry)
        for scope in scopes:
            transcript.backlog.put(scope, Backlog())
        return transcript.mark_begun()

    async def finish(self, scope: str) -> None:
        """Raises WakefulError while memory cannot be read."""
        transcript = self.recorder.transcript
        while backlog := transcript.backlog.get(scope):
            page = await self.long_term.in_use.page(Listing(scope, backlog.after, _PAGE_DOCUMENTS))
            async with transcript.one_at_a_time:
                if any(each.scope == scope for each in self.long_term.forgettings.values()):
                    raise UnavailableError("Earlier chat joins the transcript once a forgetting has been finished.")
                if transcript.backlog.get(scope) is not backlog:  # the page may be out of date
                    continue
                for entry in await self._of_documents(scope, page.documents):
                    may_be_theirs = backlog.removed and entry.whole.group and not entry.whole.text  # a reply alone
                    if not (entry.whole.user in backlog.removed or may_be_theirs):
                        transcript.add(entry)
                rest = page.next and replace(backlog, after=page.next)
                await (transcript.backlog.put(scope, rest) if rest else transcript.backlog.delete(scope))

    def _of_exchange(self, scope: str, exchange: Exchange) -> Entry:
        at, messages = datetime.fromtimestamp(exchange.at, UTC), exchange.messages
        entry = _blank(scope, exchange.id, exchange.message_id, at, exchange.speaker, exchange.scene)
        said = "\n\n".join(each.text for each in messages if each.role == "user")
        results = {each.tool_call_id: each.text for each in messages if each.role == "tool"}
        parts, calls = list[Part](), list[PastCall]()
        for message in messages:
            parts += [Part("text", message.text)] * bool(message.tool_calls and message.text.strip())
            for call in message.tool_calls:
                result = results.get(call.id, "")
                outcome = _RESULTS.get(next(filter(result.startswith, _RESULTS), ""), "ran")
                parts.append(Part("call", call=len(calls)))
                calls.append(PastCall(call.name, call.arguments, cut(result), outcome))
        status = "done" if exchange.has_reply else _ENDINGS.get(exchange.reply, "done")
        whole = replace(
            self._with_text(entry, said.removeprefix(f"{exchange.speaker}: ") if exchange.speaker else said),
            status=status,
            reply=exchange.reply if status == "done" else None,
            parts=parts,
            tools=calls,
            files=self.recorder.files_in(results.values(), _sender_of(entry)),
        )
        return replace(entry, whole=whole, links=replace(entry.links, quoted=exchange.quoted, made=exchange.made))

    async def _of_documents(self, scope: str, documents: list[Recollection]) -> list[Entry]:
        """An input and its reply may be on different pages. A corrected one no longer has its message's id."""
        entries: dict[str, Entry] = {}
        for each in documents:
            if not (spoken := _SPOKEN_ID.fullmatch(each.id)) or not _is_persons(scope, each.scene):
                continue
            at = each.at or datetime.fromtimestamp(0, UTC)  # an imported one may have no time, or no zone
            at, is_input = at.replace(tzinfo=at.tzinfo or UTC), spoken[2] == "input"
            new = _blank(scope, spoken[1], each.message_id, at, each.speaker if is_input else None, each.scene)
            key = new.whole.key
            entry = entries.get(key) or await self.recorder.transcript.entry(audience_in(scope), key) or new
            if is_input:
                entry = replace(entry, whole=replace(entry.whole, user=new.whole.user))
            whole = self._with_text(entry, each.text) if is_input else replace(entry.whole, reply=each.text)
            entries[key] = replace(entry, whole=whole)
        return [await self._with_outcome(each) for each in entries.values()]

    def _with_text(self, entry: Entry, text: str) -> HistoryEntry:
        return replace(entry.whole, text=text, attachments=self.recorder.files_in([text], _sender_of(entry)))

    async def _with_outcome(self, entry: Entry) -> Entry:
        """For 30 days, the journal still knows why there is no reply."""
        outcome = await self.journal.outcome(entry.whole.id) if entry.whole.reply is None else None
        if outcome is None or outcome.sender != _sender_of(entry):
            return entry
        return replace(entry, whole=replace(entry.whole, status=outcome.state.status, error=outcome.state.error))


def _is_persons(scope: str, scene: str | None) -> bool:
    """What did not reach a resident by a channel was a job."""
    return not scope.startswith(RESIDENT_PREFIX) or scene not in (None, "api")


def _sender_of(entry: Entry) -> Sender:
    return Sender(entry.whole.user, entry.whole.group)


def _blank(
    scope: str, turn: str, message_id: str | None, at: datetime, speaker: str | None, scene: str | None
) -> Entry:
    """Its key sorts before all of the journal's. Nobody knows whether its output had a guard."""
    kind, _, name = audience_in(scope).partition(":")
    user, group = (None if speaker == "The owner" else speaker, name) if kind == "group" else (name or None, None)
    key, channel = f"-{at.astimezone(UTC):%Y%m%d%H%M%S%f}-{turn}", None if scene == "api" else scene
    whole = HistoryEntry(message_id or turn, "", at, "done", None, "", [], key=key, user=user, group=group)
    return Entry(replace(whole, channel=channel), Links(scope, turn), is_guarded=True)
