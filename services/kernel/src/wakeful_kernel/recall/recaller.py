"""What a task is reminded of: by its input, and by the results of tools that ask for it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field

from wakeful_common.errors import UnavailableError, WakefulError
from wakeful_common.messages import Address, Recall
from wakeful_common.notes import for_prompt, shortened
from wakeful_common.settings import Settings
from wakeful_common.telemetry import Attributes, span
from wakeful_common.telemetry.metrics import timed
from wakeful_common.terms import is_telling, telling_terms
from wakeful_kernel.conversation.context import Context, Conversations, Row
from wakeful_kernel.conversation.long_term import LongTerm
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.recall.cleaners import Cleaners
from wakeful_kernel.recall.masking import masked
from wakeful_kernel.recall.matching import with_matches
from wakeful_kernel.recall.outside import expose_to, is_outside
from wakeful_kernel.state.exchange import CARRIED_OUT, was_said_in
from wakeful_kernel.state.frame import Began, Forgot, Frame, Said
from wakeful_kernel.state.in_groups import REPORT_PREFIX, without_withheld
from wakeful_kernel.state.token_budget import TokenBudget
from wakeful_protocol.offers import MemoryPolicy
from wakeful_sdk import Recollection

_log = logging.getLogger(__name__)

_SHARE_OF_WINDOW = 1 / 20
_UNSHOWN_LIMIT = 3


@dataclass(frozen=True)
class Recaller:
    """Finds one task's notes, and keeps them so that each cue is looked up once."""

    slot_for: Callable[[str | None, int], AbstractAsyncContextManager[None]]  # a person, at a level
    conversations: Conversations
    long_term: LongTerm
    registry: Registry
    cleaners: Cleaners
    secrets: SecretFilter
    budget: TokenBudget
    settings: Settings
    frame: Frame
    scope: str
    _found: dict[tuple[str, MemoryPolicy], list[Recollection]] = field(default_factory=dict)

    async def notes(self, began: Began, context: Context | None) -> list[Recollection]:
        """Only the newest result counts, so that a long task's notes do not grow without end."""
        policy = self.frame.input.memory
        cues = [] if policy.recall_policy == "none" else [(began.text, policy)]
        results = [said for said in self.frame.all(Said) if said.memory.recall_policy == "auto"]
        cues += [(said.message.text, said.memory) for said in results[-1:]]
        for cue in cues:
            if cue not in self._found:
                async with self.slot_for(self.frame.input.sender.user, self.frame.input.level):
                    self._found[cue] = await self._recall(*cue, context)
        notes = {Address(note.scope, note.id): note for cue in cues for note in self._found[cue]}
        expose_to(self.frame, [note for at, note in notes.items() if at not in self.frame.recalled], self.registry)
        self.frame.recalled |= {address: note.text for address, note in notes.items()}
        self.frame.recalled_here |= {at for at, note in notes.items() if was_said_in(self.frame.input.topic, note)}
        return [note for note in notes.values() if not self._is_forgotten(note)]

    async def _recall(self, text: str, policy: MemoryPolicy, context: Context | None) -> list[Recollection]:
        item = self.frame.input
        if not (query := shortened(await self.cleaners.clean(text, policy, item.context))).strip():
            return []
        # A larger window is no reason to pay for more notes in every turn.
        budget = int(min(self.settings.window_tokens, await self.budget.window_tokens("main")) * _SHARE_OF_WINDOW)
        request = Recall(
            self.long_term.readable_from(self.scope),
            query,
            budget,
            None if policy.scene_policy == "none" else item.scene,
            item.speaker,
        )
        unshown = await self._unshown(context) if context else []  # first, in case they are being archived
        notes = without_withheld(await self._from_long_term(request))
        if unshown:
            terms = telling_terms(query)
            unshown = await asyncio.to_thread(lambda: [row for row in unshown if is_telling(terms & row.terms)])
            found = await with_matches(notes, self.scope, unshown, terms, _UNSHOWN_LIMIT)
            notes = await asyncio.to_thread(for_prompt, found, terms, budget)
        # Shown an old request beside a like one, a small model carries the old one out again.
        notes = [note for note in notes if note.source != CARRIED_OUT]
        notes = [note for note in notes if not (_is_of_report(note) and note.role == "tool")]  # its reply says the same
        # An old page that happens to match would expose the task, so only notes that were made of one come unasked.
        notes = [note for note in notes if not (note.message_id and is_outside(note, self.registry))]
        return await masked(self.secrets, self.scope, notes) if notes else []

    async def _unshown(self, context: Context) -> list[Row]:
        """What long-term memory does not have yet: the rest of this context, and those of the scope's other topics."""
        rows = [row for row in context.rows.values() if not row.is_shown]
        with suppress(UnavailableError):
            for name in self.conversations.names_in(self.scope):
                if name != context.name:
                    rows += (await self.conversations.get(name)).rows.values()
        return sorted(rows, key=lambda row: row.key)

    async def _from_long_term(self, request: Recall) -> list[Recollection]:
        attributes: Attributes = {"wakeful.outcome": "cancelled"}
        timeout_s = self.settings.recall_timeout_s
        try:
            with span("recall") as current, timed("recall", attributes):
                try:
                    unfinished = await self.long_term.unfinished(request.scopes, timeout_s)
                    notes = unfinished.without_hidden(await self.long_term.in_use.recall(request, timeout_s))
                except WakefulError:
                    attributes["wakeful.outcome"] = "failed"
                    raise
                attributes["wakeful.outcome"] = "found" if notes else "empty"
                current.set_attribute("wakeful.notes", len(notes))
                return notes
        except WakefulError as error:
            _log.warning("Answering without memory. %s", error)
            return []

    def _is_forgotten(self, note: Recollection) -> bool:
        gone = {name for each in self.long_term.forgettings.values() if each.scope == note.scope for name in each.ids}
        gone.update(*(step.ids for step in self.frame.all(Forgot) if step.scope == note.scope))
        return not gone.isdisjoint([note.id, *note.parents])


def _is_of_report(note: Recollection) -> bool:
    return (note.message_id or "").startswith(REPORT_PREFIX)
