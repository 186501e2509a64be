"""Chooses the exchanges that leave a full context: by a plugin's context engine, or else by relevance."""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from wakeful_common.notes import shortened
from wakeful_common.scopes import RESIDENT_PREFIX, audience_in
from wakeful_common.terms import telling_terms
from wakeful_kernel.conversation.context import PROTECTED_EXCHANGES, Context, Row
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.recall.cleaners import Cleaners
from wakeful_kernel.state.token_budget import TokenBudget
from wakeful_protocol.framing import Loose
from wakeful_sdk import ChatMessage, Compaction, PastTurn, ToolContext, rarity_scores

_JOB = "context_engine"
_SUMMARY_LIMIT_CHARS = 50_000
_RECENCY = 0.3  # beside a relevance of up to 1


class Cue(NamedTuple):
    """Why a context is pruned now."""

    text: str  # what relevance is judged by
    on: ToolContext
    is_asked: bool  # then all that is irrelevant goes, whatever the room


@dataclass(frozen=True)
class Pruner:
    """Keeps contexts within their share of the main model's window."""

    budget: TokenBudget
    backends: Backends
    cleaners: Cleaners
    secrets: SecretFilter
    engine_timeout_s: float

    async def resize(self, context: Context) -> None:
        context.resize(await self.budget.history_budget("main"))

    async def prune(self, context: Context, cue: Cue) -> int:
        """How many exchanges left. The protected ones never do."""
        async with context.compacting:
            rows = context.staying[:-PROTECTED_EXCHANGES]
            if not rows or not (cue.is_asked or context.is_full):
                return 0
            purges = context.purges
            if answer := await self._ask_engine(context, rows, cue):
                kept = [row for row in rows if row.key in answer.keep]
                summary = self.secrets.masker(audience_in(context.name))(answer.summary or "")
            else:
                kept, summary = await self._by_relevance(rows, cue), context.summary or ""
            room_tokens = context.room_tokens
            fitting = {row.key for row in kept if row.is_shown and (room_tokens := room_tokens - row.tokens) >= 0}
            leaving = [row.key for row in rows if row.key not in fitting]
            # A summary that was being written while something was forgotten may hold it.
            await context.let_go(leaving, summary if purges == context.purges else None)
            return len(leaving)

    async def _by_relevance(self, rows: list[Row], cue: Cue) -> list[Row]:
        """Best first: by the share of the cue's terms that each has, where a rarer one counts for more."""
        wanted = telling_terms(shortened(cue.text))
        texts = [
            " ".join(
                [
                    await self.cleaners.clean(each.text, row.exchange.policy_for(each), cue.on)
                    for each in row.exchange.messages
                ]
            )
            for row in (rows if wanted else [])
        ]
        shared = await asyncio.to_thread(lambda: [wanted & telling_terms(text) for text in texts]) or [set()] * len(
            rows
        )
        relevance = rarity_scores(set().union(*shared), shared)
        places = [n for n in range(len(rows)) if relevance[n] or not cue.is_asked]
        return [rows[n] for n in sorted(places, key=lambda n: -relevance[n] - _RECENCY * n / len(rows))]

    async def _ask_engine(self, context: Context, rows: list[Row], cue: Cue) -> Compaction | None:
        """It is not shown `no_memory` exchanges, which must not live on in a summary."""
        if (engine := self.backends.in_use(_JOB)) is None:
            return None
        turns = [
            PastTurn(id=row.key, input=shown[0].text, reply=row.exchange.reply and shown[-1].text, tokens=row.tokens)
            for row in rows
            if not row.exchange.memory.no_memory and (shown := _for_everyone(context, row))
        ]
        arguments = {
            "turns": turns,
            "summary": context.summary,
            "cue": shortened(cue.text),
            "room_tokens": context.room_tokens,
        }
        loose = {name: Loose(msgspec.to_builtins(value)) for name, value in arguments.items()}
        agent = context.name.split(":")[1] if context.name.startswith(RESIDENT_PREFIX) else "main"
        try:
            async with asyncio.timeout(self.engine_timeout_s):
                answer = await self.backends.call(_JOB, agent, "compact", loose, Compaction, cue.on)
            if len(answer.summary or "") > _SUMMARY_LIMIT_CHARS:
                raise PluginError(f"its summary is over {_SUMMARY_LIMIT_CHARS:,} characters")
        except (PluginError, TimeoutError) as error:
            engine.callee.report(f"the context engine {engine.name} failed: {str(error) or 'it took too long'}")
            return None
        engine.callee.report(None)
        return answer


def _for_everyone(context: Context, row: Row) -> list[ChatMessage]:
    """A summary is shown to all of a group."""
    shown = row.exchange.shown
    return shown if context.is_open_to(None, row) else row.exchange.as_heard(shown)
