"""The state behind a `Plugin`, which the runtime shares with it."""

from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import msgspec

from wakeful_protocol import wire
from wakeful_protocol.framing import Body
from wakeful_protocol.media import Media
from wakeful_protocol.offers import AnyOffer, Kind
from wakeful_protocol.types import Sender
from wakeful_sdk._api.link import Link, Pending
from wakeful_sdk._errors import KernelError

_Result = TypeVar("_Result")


class CallContext(msgspec.Struct, frozen=True, gc=False):
    """The kernel's call that the running code belongs to."""

    call_id: int | None = None
    sender: Sender | None = None
    message_id: str | None = None  # within a tool


class Offered(NamedTuple):
    offer: AnyOffer
    serve: Any  # what `_runtime.methods` needs to answer a call of that kind


class BackgroundTask(NamedTuple):
    function: Callable[[], object]
    every_s: float | None


call_context: ContextVar[CallContext] = ContextVar("call_context", default=CallContext())  # noqa: B039 - it is immutable
loading: ContextVar["Host | None"] = ContextVar("loading", default=None)


class Host:
    """Holds a plugin's offers, hooks and tasks, and sends its requests once the kernel has started it."""

    def __init__(self, link: Link | None = None, settings: dict[str, Any] | None = None) -> None:
        self._link, self.settings = link, settings or {}
        self.offers: dict[tuple[Kind, str], Offered] = {}
        self.hooks: dict[wire.Hook, list[Callable[[], object]]] = defaultdict(list)
        self.tasks: list[BackgroundTask] = []
        self.keep_alive = False
        self.reports = self.successes = 0  # how often the plugin has reported its health, and that it is well
        self.is_loaded = False

    def request(self, method: str, params: object, read: Callable[[Body], _Result]) -> Pending[_Result]:
        if self._link is None:
            raise KernelError("this needs a running Wakeful; in a test, use wakeful_sdk.testing")
        if not self.is_loaded:
            raise KernelError("the plugin has not loaded yet; do this in an on_start handler or a task")
        return self._link.request(method, params, read, call_context.get().call_id)

    def get_media(self, reference: str) -> Pending[Media]:
        return self.request(wire.GET_MEDIA, wire.MediaQuery(reference=reference), lambda body: body.read(Media))

    def add(self, offer: AnyOffer, serve: object = None) -> None:
        try:
            offer = msgspec.convert(msgspec.to_builtins(offer), type(offer))  # making a Struct checks nothing
        except msgspec.ValidationError as error:
            raise ValueError(f"the {offer.kind()} {offer.name!r} has a wrong option: {error}") from None
        if offer.key in self.offers:
            raise ValueError(f"this plugin already has a {offer.kind()} named {offer.name!r}")
        self.offers[offer.key] = Offered(offer, serve)
        if self.is_loaded:
            try:
                self.request(wire.REGISTER, offer, nothing).result()
            except Exception:
                del self.offers[offer.key]
                raise

    def remove(self, kind: Kind, name: str) -> None:
        if (kind, name) not in self.offers:
            raise LookupError(f"this plugin has no {kind} named {name!r}")
        if self.is_loaded:
            self.request(wire.UNREGISTER, wire.OfferKey(kind, name), nothing).result()
        self.offers.pop((kind, name), None)

    def unused_name(self, kind: Kind, wanted: str) -> str:
        names = [wanted, *(f"{wanted}#{number}" for number in range(2, len(self.offers) + 2))]
        return next(name for name in names if (kind, name) not in self.offers)

    def require_loading(self, what: str) -> None:
        if self.is_loaded:
            raise RuntimeError(f"{what} must be declared as the plugin loads")


def nothing(_: Body) -> None:
    pass
