"""Tells clients and plugins what is happening. It waits for no plugin."""

import wakeful_sdk
from wakeful_common.bus import Bus
from wakeful_common.messages import EVENTS, Event
from wakeful_kernel.extensions.registry import Registry
from wakeful_protocol.offers import SubscriptionOffer


class Events:
    """Publishes events, and remembers the notice of each message that waits."""

    def __init__(self, bus: Bus, registry: Registry) -> None:
        self._bus, self._registry = bus, registry
        self._notices: dict[str, Event] = {}  # by message, until it moves on

    def notice_for(self, message_id: str, sender: wakeful_sdk.Sender) -> str | None:
        """Why the message is waiting, for a page that was not open when that was said."""
        notice = self._notices.get(message_id)
        return notice.text if notice and notice.sender == sender else None

    async def publish(self, event: Event) -> None:
        state = event.state
        if event.type == "notice":
            self._notices[event.id] = event
        elif event.type in ("delta", "tool") or (state and (state.is_final or state.status == "running")):
            self._notices.pop(event.id, None)
        text, data = (state.reply or state.error or "", {"status": state.status}) if state else (event.text, {})
        self.tell_plugins(
            wakeful_sdk.Event(type=event.type, message_id=event.id, sender=event.sender, text=text, data=data)
        )
        await self._bus.publish(EVENTS, event)

    def tell_plugins(self, event: wakeful_sdk.Event) -> None:
        subscriptions = self._registry.all(SubscriptionOffer)
        for callee in {each.plugin: each.callee for each in subscriptions if event.type in each.offer.types}.values():
            callee.tell(event)
