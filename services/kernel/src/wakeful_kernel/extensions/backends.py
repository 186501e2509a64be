"""Swappable back ends: several plugins may offer to do a job, one does it, and callers need not know which."""

from collections.abc import Awaitable, Iterable
from typing import TypeVar

from msgspec import Struct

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


class Trial(Struct, frozen=True):
    """A choice whose back end has yet to answer a call. With a failure, the choice has been taken back."""

    plugin: str
    before: str | None
    failure: str | None = None


class Backends:
    """Knows which back end does each job, and passes calls on to it."""

    def __init__(self, registry: Registry, choices: Records[str], trials: Records[Trial]) -> None:
        self._registry, self._choices, self._trials = registry, choices, trials

    def in_use(self, job: str) -> Served[BackendOffer] | None:
        """The owner's choice and no other. With none made, the one that was offered first."""
        offered = [each for each in self._registry.all(BackendOffer) if each.offer.job == job]
        if (chosen := self._choices.get(job)) or job in KERNELS_JOBS:
            offered = [each for each in offered if each.name == chosen]
        return min(offered, key=lambda each: each.rank, default=None)

    def unused(self, job: str) -> list[Served[BackendOffer]]:
        """Also those whose plugin is down."""
        offered = self._registry.held(BackendOffer)
        return [each for each in offered if each.offer.job == job and each.name != self._choices.get(job)]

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
        answer = await backend.callee.call(
            SERVE_BACKEND, BackendRequest(backend.name, agent, method, arguments), result, on
        )
        if (trial := self._trials.get(job)) and trial.plugin == backend.plugin and not trial.failure:
            self._trials.delete(job)
        return answer

    def give_up_on(self, plugin: str, cause: str) -> str | None:
        """Takes back each choice of that plugin that has never worked, and returns what to say of it."""
        failure = None
        for job, trial in list(self._trials.items()):
            if trial.plugin == plugin and not trial.failure:
                failure = f"its {job} back end failed, so the choice before it is in use again: {cause}"
                self._trials.put(job, Trial(plugin, trial.before, failure))
                self._set(job, trial.before)
        return failure

    def failure_of(self, plugin: str) -> str | None:
        return next((each.failure for each in self._trials.values() if each.plugin == plugin and each.failure), None)

    async def listing(self, _: Empty) -> list[Backend]:
        return [
            Backend(each.offer.job, each.name, each.plugin, each is self.in_use(each.offer.job))
            for each in self._registry.all(BackendOffer)
        ]

    async def profiles(self, _: Empty) -> dict[str, ProviderProfile]:
        offers = [each.offer for each in self._registry.all(BackendOffer) if each.offer.job == "provider"]
        return {offer.name.lower(): offer.profile for offer in offers if offer.profile}

    async def choose(self, choice: BackendChoice) -> Empty:
        job = choice.job
        plugins = {each.name: each.plugin for each in self._registry.all(BackendOffer) if each.offer.job == job}
        if choice.name is not None and choice.name not in plugins:
            raise NotFoundError(f"{job} has no back end {choice.name!r}. It has: {', '.join(plugins) or 'none'}.")
        trial, before = self._trials.get(job), self._choices.get(job)
        if choice.name is not None and choice.name != before:
            self._trials.put(
                job, Trial(plugins[choice.name], trial.before if trial and not self.in_use(job) else before)
            )
        elif trial and (trial.failure or choice.name is None):
            self._trials.delete(job)
        await self._set(job, choice.name)
        return Empty()

    def _set(self, job: str, name: str | None) -> Awaitable[None]:
        return self._choices.delete(job) if name is None else self._choices.put(job, name)
