"""One input in the transcript, and what forgetting and correcting make of it. It is stored, so its names stay."""

from collections.abc import Set

from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.messages import Address, HistoryEntry, PastCall
from wakeful_kernel.state.exchange import FORGOTTEN


class Links(Struct, frozen=True, omit_defaults=True):
    """What ties an entry to memory, as in its `Exchange`."""

    scope: str = ""
    turn: str = ""  # its exchange's id, if it became one
    quoted: frozenset[Address] = frozenset()
    made: frozenset[Address] = frozenset()
    steers: list[str] = []  # the ids of the inputs that joined it, which memory holds as part of its own

    def document(self, part: str) -> Address:
        return Address(self.scope, f"{self.turn}/{part}")


class Entry(Struct, frozen=True, omit_defaults=True):
    whole: HistoryEntry
    links: Links = Links()
    is_guarded: bool = False  # there was a guard on the output, which saw only the reply

    def shown(self, is_guarded: bool) -> HistoryEntry:
        """Of a guest's, nothing that has got past a guard on the output. `is_guarded` says whether there is one now."""
        whole = self.whole
        if whole.user is None:
            return whole
        calls = [PastCall(call.name, {}, None, call.outcome) for call in whole.tools]
        if not (self.is_guarded or is_guarded):
            return replace(whole, tools=calls)
        parts = [part for part in whole.parts if part.kind != "text"]
        return replace(whole, tools=calls, parts=parts, preview="", files=[])

    def without(self, gone: Set[Address]) -> "Entry | None":
        """What is left once those memories are forgotten."""
        links = self.links
        if links.document("input") in gone or not gone.isdisjoint(links.made):
            return None
        answer = ["reply", *(f"result-{number + 1}" for number in range(len(self.whole.tools)))]
        is_gone = any(links.document(part) in gone for part in answer) or not gone.isdisjoint(links.quoted)
        return self.without_answer() if is_gone else self

    def without_answer(self) -> "Entry":
        whole = replace(self.whole, reply=FORGOTTEN, preview="", tools=[], parts=[], files=[])
        return replace(self, whole=whole, links=replace(self.links, quoted=frozenset()))

    def corrected(self, address: Address, text: str) -> "Entry":
        """Only that line changes."""
        whole, links = self.whole, self.links
        if address == links.document("input"):
            whole = replace(whole, text=text)
        elif address == links.document("reply"):
            whole = replace(whole, reply=text)
        for place, call in enumerate(whole.tools):
            if address == links.document(f"result-{place + 1}"):
                tools = [*whole.tools[:place], replace(call, result=cut(text)), *whole.tools[place + 1 :]]
                whole = replace(whole, tools=tools)
        return replace(self, whole=whole)


def cut(text: str, limit_chars: int = 2000) -> str:
    """By default, to the length that is kept of a tool's result."""
    return text if len(text) <= limit_chars else f"{text[:limit_chars]}…"
