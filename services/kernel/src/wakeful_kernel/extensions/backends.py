"""Swappable back ends: several plugins may offer to do a job, one does it, and callers need not know which."""

from collections.abc import Iterable
from typing import TypeVar

from wakeful_common.errors import NotFoundError
from wakeful_common.messages import Backend, BackendChoice, Empty
from wakeful_kernel.extensions.registry import PluginError, Registry, Served
from wakeful_kernel.state.records import Records
from wakeful_protocol.framing import Loose
from wakeful_protocol.offers import AnyOffer, BackendOffer, ProviderProfile
from wakeful_protocol.wire import SERVE_BACKEND, BackendRequest
from wakeful_sdk import ToolContext

_Result = TypeVar("_Result")

KERNELS_JOBS = ("provider", "context_engine", "memory")  # Wakeful does these itself, unless the owner chooses otherwise


class Backends:
    """Knows which back end does each job, and passes calls on to it."""

    def __init__(self, registry: Registry, choices: Records[str]) -> None:
        self._registry, self._choices = registry, choices

    def in_use(self, job: str) -> Served[BackendOffer] | None:
        """The owner's choice and no other. With none made, the one that was offered first."""
        offered = [each for each in self._registry.all(BackendOffer) if each.offer.job == job]
        if (chosen := self._choices.get(job)) or job in KERNELS_JOBS:
            offered = [each for each in offered if each.name == chosen]
        return min(offered, key=lambda each: each.rank, default=None)

    def is_replaced(self, job: str) -> bool:
        return job in self._choices

    def must_be_ready(self, offers: Iterable[AnyOffer]) -> bool:
        """The chosen memory is asked in every turn, with too little time to start a process."""
        chosen = ("memory", self._choices.get("memory"))
        return any(isinstance(offer, BackendOffer) and (offer.job, offer.name) == chosen for offer in offers)

    async def call(
        self,
        job: str,
        agent: str,
        method: str,
        arguments: dict[str, Loose],
        result: type[_Result],
        on: ToolContext | None,
    ) -> _Result:
        if (backend := self.in_use(job)) is None:
            chosen = self._choices.get(job)
            raise PluginError(f"the {job} back end {chosen} is down" if chosen else f"there is no back end for {job}")
        return await backend.callee.call(
            SERVE_BACKEND, BackendRequest(backend.name, agent, method, arguments), result, on
        )

    async def listing(self, _: Empty) -> list[Backend]:
        return [
            Backend(each.offer.job, each.name, each.plugin, each is self.in_use(each.offer.job))
            for each in self._registry.all(BackendOffer)
        ]

    async def profiles(self, _: Empty) -> dict[str, ProviderProfile]:
        offers = [each.offer for each in self._registry.all(BackendOffer) if each.offer.job == "provider"]
        return {offer.name.lower(): offer.profile for offer in offers if offer.profile}

    async def choose(self, choice: BackendChoice) -> Empty:
        names = [each.name for each in self._registry.all(BackendOffer) if each.offer.job == choice.job]
        if choice.name is None:
            await self._choices.delete(choice.job)
        elif choice.name in names:
            await self._choices.put(choice.job, choice.name)
        else:
            raise NotFoundError(f"{choice.job} has no back end {choice.name!r}. It has: {', '.join(names) or 'none'}.")
        return Empty()
