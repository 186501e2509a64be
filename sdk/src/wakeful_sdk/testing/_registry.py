"""What the plugin under test offers now."""

from typing import TypeVar

from wakeful_protocol.contexts import Stage
from wakeful_protocol.offers import AnyOffer, HandlerOffer, Kind, Offer, OutputChannelOffer, ToolOffer
from wakeful_protocol.rules import BUILT_IN_TOOLS, check_offer, tool_for

_Offer = TypeVar("_Offer", bound=Offer)


class OfferTable:
    """Holds the offers that pass the kernel's rules."""

    def __init__(self, capabilities: list[str]) -> None:
        self._capabilities = capabilities
        self._offers: dict[tuple[Kind, str], AnyOffer] = {}

    def add(self, offer: AnyOffer) -> None:
        """Raises ValueError or PermissionError."""
        try:
            check_offer(offer, self._capabilities)
            if isinstance(offer, ToolOffer) and offer.name in BUILT_IN_TOOLS:
                raise PermissionError("that name is Wakeful's own")
        except (ValueError, PermissionError) as error:
            raise type(error)(f"the {offer.kind().replace('_', ' ')} {offer.name!r} was refused: {error}") from None
        self._offers[offer.key] = offer

    def remove(self, kind: Kind, name: str) -> None:
        self._offers.pop((kind, name), None)

    def all(self, kind: type[_Offer]) -> list[_Offer]:
        return [offer for offer in list(self._offers.values()) if isinstance(offer, kind)]

    def find(self, kind: type[_Offer], name: str) -> _Offer | None:
        return next((offer for offer in self.all(kind) if offer.name == name), None)

    def get(self, kind: type[_Offer], name: str) -> _Offer:
        if offer := self.find(kind, name):
            return offer
        raise ValueError(f"this plugin has no {kind.kind().replace('_', ' ')} {name!r}")

    def tools(self) -> list[ToolOffer]:
        return sorted([*self.all(ToolOffer), *map(tool_for, self.all(OutputChannelOffer))], key=lambda t: t.name)

    def handlers(self, stage: Stage) -> list[HandlerOffer]:
        return sorted((each for each in self.all(HandlerOffer) if each.stage == stage), key=lambda each: each.priority)
