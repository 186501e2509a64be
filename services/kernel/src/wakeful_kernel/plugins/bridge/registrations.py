"""One plugin's part of the registry: what it has asked for, since when, and what it was refused."""

from collections.abc import Iterable
from typing import Any

from wakeful_common.errors import ForbiddenError, InvalidError, WakefulError
from wakeful_kernel.extensions.registry import Callee, Entry, Precedence, Registry
from wakeful_kernel.plugins.bridge.entries import EntryMaker
from wakeful_protocol.offers import AnyOffer, Kind, Offer, ToolOffer


class Registrations:
    """Keeps the registry in step with one plugin's offers, and explains those that were refused."""

    def __init__(self, name: str, callee: Callee, registry: Registry, maker: EntryMaker) -> None:
        self._name, self._callee, self._registry, self._maker = name, callee, registry, maker
        self._entries: dict[tuple[Kind, str], list[Entry[Any]]] = {}
        self._illegal: list[str] = []
        self._replaced_with: tuple[list[AnyOffer], list[str]] | None = None
        self._may_override = self.is_bundled = False
        self.asked_at: dict[str, float] = {}  # by claim; stored, so that a restart does not hand a name to a rival

    @property
    def refusals(self) -> list[str]:
        clashes = [(first, self._clash(first)) for first, *_ in self._entries.values()]
        return [*self._illegal, *(_refusal(entry.offer, error) for entry, error in clashes if error)]

    def allow_override(self, is_allowed: bool) -> None:
        if is_allowed != self._may_override:
            self._may_override = is_allowed
            for entry, *_ in self._entries.values():
                entry.rank = self._standing_of(entry.offer), entry.rank[1]
            self._registry.reconsider()

    def replace(self, offers: Iterable[AnyOffer], capabilities: list[str]) -> None:
        if (wanted := (list(offers), capabilities)) == self._replaced_with:  # as at each start of an unchanged plugin
            self._publish()
            return
        self._entries, self._illegal, self._replaced_with = {}, [], wanted
        for offer in wanted[0]:
            try:
                self._entries[offer.key] = self._made(offer, capabilities)
            except WakefulError as error:
                self._illegal = [*self._illegal, _refusal(offer, error)][:20]
        self._publish()

    def check(self, offer: AnyOffer, capabilities: list[str]) -> list[Entry[Any]]:
        """Raises the refusal that `add` would."""
        try:
            entries = self._made(offer, capabilities)
            if error := self._clash(entries[0]):
                raise error
        except (ForbiddenError, InvalidError) as error:
            raise type(error)(_refusal(offer, error)) from None
        return entries

    def add(self, offer: AnyOffer, capabilities: list[str]) -> None:
        self._entries[offer.key] = self.check(offer, capabilities)
        self._replaced_with = None
        self._publish()

    def remove(self, key: tuple[Kind, str]) -> None:
        self._entries.pop(key, None)
        self._replaced_with = None
        self._publish()

    def _made(self, offer: AnyOffer, capabilities: list[str]) -> list[Entry[Any]]:
        entries = self._maker.make(self._name, self._callee, offer, capabilities)
        for entry in entries:
            entry.rank = self._standing_of(offer), self.asked_at.get(entry.claim) or self._registry.next_turn()
            entry.is_bundled = self.is_bundled
        return entries

    def _standing_of(self, offer: Offer) -> Precedence:
        if isinstance(offer, ToolOffer) and offer.override:
            return Precedence.ALLOWED_OVERRIDE if self._may_override else Precedence.FORBIDDEN_OVERRIDE
        return Precedence.ORDINARY

    def _publish(self) -> None:
        entries = [entry for made in self._entries.values() for entry in made]
        self.asked_at = {entry.claim: entry.rank[1] for entry in entries}
        self._registry.replace(self._name, entries)

    def _clash(self, entry: Entry[Any]) -> ForbiddenError | None:
        if (rival := self._registry.rival_of(entry)) is None:
            return ForbiddenError(objection) if (objection := self._registry.objection_to(entry)) else None
        if rival.rank[0] == Precedence.BUILT_IN:
            return ForbiddenError("that name is Wakeful's own")
        if rival.rank[0] == Precedence.ALLOWED_OVERRIDE:
            return ForbiddenError(f"the plugin {rival.plugin} has overridden it")
        rule = ". Replacing it takes override=True, and the owner's allow_tool_override for this plugin"
        return ForbiddenError(f"the plugin {rival.plugin} has that name{rule * isinstance(entry.offer, ToolOffer)}")


def _refusal(offer: Offer, error: WakefulError) -> str:
    cause = f"PermissionError: {error}" if isinstance(error, ForbiddenError) else error
    return f"the {offer.kind().replace('_', ' ')} {offer.name[:70]!r} was refused: {cause}"
