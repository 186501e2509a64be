"""The work in the background. A fenced lease picks the one replica that does it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from wakeful_common.errors import ConflictError, UnavailableError, WakefulError
from wakeful_common.store import Lease, LeaseLostError, Store
from wakeful_memory.upkeep.backfill import VectorBackfill
from wakeful_memory.upkeep.distiller import Distiller

_log = logging.getLogger(__name__)

_LOOK_EVERY_S, _AT_REST_EVERY_S = 5, 60
_FIRST_BATCH_AFTER_S = 60  # so that a home which is restarted often still distils


@dataclass
class Upkeep:
    """Runs the backfill and the distiller while it holds the lease, and remembers their failures."""

    records: Store
    make_backfill: Callable[[Lease], VectorBackfill]
    make_distiller: Callable[[Lease], Distiller]
    batches_per_hour: float
    problems: dict[str, str] = field(default_factory=dict)  # by job
    has_news: asyncio.Event = field(default_factory=asyncio.Event)  # set when this replica has stored something

    async def run(self) -> None:
        while True:
            with suppress(ConflictError, UnavailableError, LeaseLostError):
                async with self.records.lease("memory") as lease:
                    await self._work(lease)
            self.problems.clear()
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _work(self, lease: Lease) -> None:
        """One loop, since both write whole blocks back."""
        backfill, distiller = self.make_backfill(lease), self.make_distiller(lease)
        clock, rate = asyncio.get_running_loop().time, self.batches_per_hour
        gap_s = 3600 / rate if rate else float("inf")
        batch_at = clock() + (min(gap_s, _FIRST_BATCH_AFTER_S) if rate else gap_s)
        news_at = clock()
        while True:
            has_more = await self._attempt("Filling in vectors", backfill.step())
            if clock() >= batch_at:
                await self._attempt("Distilling", distiller.step())
                batch_at = clock() + gap_s
            await asyncio.sleep(0 if has_more else min(_LOOK_EVERY_S, batch_at - clock()))
            if clock() > news_at + _AT_REST_EVERY_S and not has_more:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.has_news.wait(), min(_AT_REST_EVERY_S, batch_at - clock()))
            if has_more or self.has_news.is_set():
                news_at = clock()
                self.has_news.clear()

    async def _attempt(self, job: str, step: Awaitable[bool | None]) -> bool:
        try:
            has_more = await step
        except LeaseLostError:
            raise
        except Exception as error:  # a bug here must not end the service
            if job not in self.problems:
                _log.warning("%s failed. %s", job, error, exc_info=not isinstance(error, WakefulError))
            self.problems[job] = f"{job} failed, and will be tried again. {error}"
            return False
        self.problems.pop(job, None)
        return bool(has_more)
