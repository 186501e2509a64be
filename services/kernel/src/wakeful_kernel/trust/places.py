"""Works out, for the decision, where a call goes and how each of its addresses came into the conversation."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass

from wakeful_common.errors import UnavailableError
from wakeful_kernel.conversation.context import Conversations
from wakeful_kernel.conversation.output_store import scope_of
from wakeful_kernel.extensions.registry import KERNEL, Registry, Tool
from wakeful_kernel.household.people import Directory
from wakeful_kernel.state.frame import Exposed, Frame, Said
from wakeful_kernel.trust.addresses import addresses_in, destinations_of, is_in, texts_in, urls_in
from wakeful_kernel.trust.decision import Places
from wakeful_protocol.offers import InputChannelOffer
from wakeful_protocol.references import digests_in, without_references
from wakeful_sdk import Effect, ToolCall

_LOOKED_UP_LIMIT = 200  # any more count as unknown
_URL_LIMIT_CHARS = 8000
_INPUT = re.compile(r"turn-[0-9a-f]{16}/input")


@dataclass(frozen=True)
class PlaceFinder:
    """Looks a call's addresses up in what its sender typed, in the pairings, and in the task's results."""

    conversations: Conversations
    people: Directory
    registry: Registry

    async def places(self, frame: Frame, tool: Tool, call: ToolCall, effect: Effect | None) -> Places:
        if effect not in ("fetches", "sends"):
            return Places()
        destinations = frozenset(destinations_of(call.arguments, tool.offer.destinations))
        own, paired = self._accounts(frame, tool)
        if (tool.plugin, tool.name) == (KERNEL, "tell_person"):  # it reaches the household, and refuses any other name
            paired = destinations
        words = await self._words(frame)
        texts = self._texts(frame) if effect == "fetches" else []

        def look_up() -> Places:
            addresses = (urls_in if effect == "fetches" else addresses_in)(call.arguments)
            wanted = [each for each in sorted(destinations | addresses) if len(each) <= _URL_LIMIT_CHARS]
            typed = frozenset(each for each in wanted[:_LOOKED_UP_LIMIT] if is_in(each, words))
            given = frozenset(each for each in wanted[:_LOOKED_UP_LIMIT] if _is_given(each, texts))
            return Places(destinations, addresses, typed | own, paired, given)

        return await asyncio.to_thread(look_up)

    def _accounts(self, frame: Frame, tool: Tool) -> tuple[frozenset[str], frozenset[str]]:
        """The sender's own and everyone's, on the channels of that tool. One id means another person elsewhere."""
        kind, _, name = tool.claim.partition(" ")
        inputs = self.registry.held(InputChannelOffer)
        channels = [name] if kind == "channel" else [each.name for each in inputs if each.plugin == tool.plugin]
        accounts = [pair for channel in channels for pair in self.people.accounts_on(channel).items()]
        own = [account for account, holder in accounts if holder.user == frame.input.sender.user]
        if (origin := frame.input.origin) and origin.group and origin.channel in channels:
            own.append(origin.group)
        return frozenset(own), frozenset(account for account, _ in accounts)

    async def _words(self, frame: Frame) -> str:
        """What this task's sender has typed: in it, in the context, and in recalled turns of its topic. Nobody else."""
        item = frame.input
        past = item.throwaway.history if item.throwaway else []
        if not item.throwaway:
            with suppress(UnavailableError):
                rows = (await self.conversations.get(scope_of(frame))).staying
                past = [each for row in rows if row.exchange.speaker == item.speaker for each in row.exchange.shown]
        # An input that came with outside text is never recalled.
        recalled = [
            frame.recalled[at] for at in frame.recalled_here if at.scope == frame.audience and _INPUT.fullmatch(at.id)
        ]
        words = "\n".join(
            [*(each.text for each in past if each.role == "user"), *recalled * (not item.speaker), frame.typed]
        )
        return without_references(words, digests_in(words))  # a file's type is not their choice

    def _texts(self, frame: Frame) -> list[tuple[bool, str]]:
        """In order: each text that can give an address, with True; and what the exposed model wrote, with False."""
        item = frame.input
        texts, is_exposed = [(True, item.text)] * (item.parent is None), bool(item.sources)
        for step in frame.steps:
            is_exposed = is_exposed or isinstance(step, Exposed)
            if isinstance(step, Said) and step.message.role == "tool" and step.provenance != "derived":
                texts.append((True, step.message.text))
            elif isinstance(step, Said) and is_exposed:
                texts += [(False, self._unchecked_text(call)) for call in step.message.tool_calls]
        return texts

    def _unchecked_text(self, call: ToolCall) -> str:
        """The address of a fetch has passed the decision itself."""
        tool = self.registry.tool(call.name)
        checked = tool.offer.destinations if tool and tool.offer.effect_of(call.arguments) == "fetches" else []
        return "".join(texts_in([value for name, value in call.arguments.items() if name not in checked]))


def _is_given(address: str, texts: list[tuple[bool, str]]) -> bool:
    """Not if the model wrote it first, in any spelling or in pieces: a search repeats its query."""
    letters, written = _letters(address.partition("://")[2] or address), ""
    for can_give, text in texts:
        if not can_give:
            written += _letters(text)
        elif is_in(address, text):
            return letters not in written
    return False


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
