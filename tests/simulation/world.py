"""One run: kernels live and die on one disk, while people talk, stop, approve and collect their replies."""

import asyncio
import logging
import random
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

from tests.simulation.clock import SimulatedLoop
from tests.simulation.disk import Connection, CrashError, Disk
from tests.simulation.plan import ACCOUNTS, CHANNELS, plan_sayings
from tests.simulation.surroundings import RESIDENT_INSTRUCTIONS, Surroundings, WatchedSlots
from tests.simulation.witness import Witness
from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.errors import ConflictError, NotFoundError, UnavailableError
from wakeful_common.settings import Settings
from wakeful_common.tasks import background
from wakeful_common.vault import Vault
from wakeful_kernel import assembly
from wakeful_sdk import Sender

FAULTS_END_S = 25
DEADLINE_S = 1000
TODAY = 1_800_000_000
VAULT = Vault(lambda: "simulated")


class World:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.sayings = plan_sayings(chance)
        self.witness = Witness(self.sayings, parallel := chance.choice([1, 2, 8]))
        self._disk = Disk(chance, self.witness.store_changed)
        self._settings = Settings(
            home=Path(),
            triage_after_s=chance.choice([0.2, 2, 999]),
            tool_timeout_s=5,
            approval_timeout_s=12,
            parallel=parallel,
        )
        self._model_out_at, self._model_out_s = chance.uniform(0, 10), chance.choice([0, 0, 0, 3, 30])
        self._bus = self._connection = None
        self._clock_error_s = 0
        self._is_up = asyncio.Event()

    async def run(self):
        async with background() as tasks:
            tasks.spawn(self._keep_a_kernel_running())
            rate, self._disk.crash_rate = self._disk.crash_rate, 0
            await self._pair()
            self._disk.crash_rate = rate
            for routine in (
                self._approve(),
                self._end_faults(),
                self._set_the_clock_meanwhile(),
                *map(self._collect, CHANNELS),
            ):
                tasks.spawn(routine)
            deeds = [*map(self._say, self.sayings.values()), self._use_a_resident()]
            deeds += [self._stop() for _ in range(self.chance.choice([0, 0, 1, 3]))]
            with suppress(TimeoutError):
                async with asyncio.timeout(DEADLINE_S):
                    await asyncio.gather(*deeds)
                    while self._disk.tables["inputs"] or self._disk.tables["outbox"]:  # noqa: ASYNC110
                        await asyncio.sleep(2)
            self._disk.crash_rate = self._disk.outage_rate = 0
        self.witness.conclude(self._disk.tables)

    async def _keep_a_kernel_running(self):
        loop = asyncio.get_running_loop()
        for life in range(10_000):
            bus, connection = Bus(InProcessTransport()), Connection(self._disk)
            plugins = Surroundings(self, connection, life).serve
            self.witness.kernel_started()
            self._step_the_clock()
            try:
                async with assembly.assemble(
                    self._settings, bus, connection, VAULT, plugins, self._wall_time, self._new_id
                ):
                    self._bus, self._connection = bus, connection
                    self._is_up.set()
                    is_mortal = loop.time() < FAULTS_END_S and self.chance.random() < 0.3
                    await asyncio.sleep(self.chance.uniform(0, 10) if is_mortal else 2 * DEADLINE_S)
                    connection.is_dead = self.chance.random() < 0.7  # or else it is a clean shutdown
            except CrashError:
                pass
            self._is_up.clear()
            self.witness.met["crash" if connection.is_dead else "shutdown"] += 1
            connection.is_dead = True
            if asyncio.current_task().cancelling():
                return

    def _wall_time(self):
        return TODAY + asyncio.get_running_loop().time() + self._clock_error_s

    def _step_the_clock(self):
        """To 1970 only once the journal can know better."""
        error_s = self.chance.choice([0, 0, -3600, 7200, -TODAY if self._disk.tables["expiry"] else -86_400])
        self.witness.met["clock back" if error_s < self._clock_error_s else "clock on"] += (
            error_s != self._clock_error_s
        )
        self._clock_error_s = error_s

    async def _set_the_clock_meanwhile(self):
        await asyncio.sleep(self.chance.uniform(0, FAULTS_END_S))
        self._step_the_clock()

    def is_model_out(self, now):
        return 0 <= now - self._model_out_at < self._model_out_s

    def _new_id(self):
        return f"{self.chance.getrandbits(128):032x}"

    async def _call(self, endpoint, request):
        """As a careful client would: again and again, until a living kernel answers."""
        while True:
            await self._is_up.wait()
            connection = self._connection
            with suppress(UnavailableError):
                reply = await self._bus.call(endpoint, request, timeout_s=DEADLINE_S)
                if not connection.is_dead:
                    return reply
            await asyncio.sleep(0.1)

    async def _end_faults(self):
        await asyncio.sleep(FAULTS_END_S)
        self._disk.crash_rate = self._disk.outage_rate = 0

    async def _pair(self):
        used = dict.fromkeys(each.submission.origin for each in self.sayings.values() if each.submission.origin)
        accounts = dict.fromkeys(messages.Origin(origin.channel, origin.account) for origin in used)
        await asyncio.gather(*(self._call(messages.PAIR, messages.Pairing(a, ACCOUNTS[a.account])) for a in accounts))

    async def _say(self, saying):
        await asyncio.sleep(saying.at)
        while True:
            with suppress(ConflictError):  # a steer for a task that waits for approval
                await self._call(messages.SUBMIT, saying.submission)
                break
            await asyncio.sleep(1)
        self.witness.accepted.add(saying.submission.id)
        if self.chance.random() < 0.3:
            await asyncio.sleep(self.chance.choice([0, 1, 10]))
            await self._call(messages.SUBMIT, saying.submission)

    async def _stop(self):
        chance = self.chance
        await asyncio.sleep(chance.uniform(0, 12))
        user, target = chance.choice([None, None, "a"]), chance.choice([None, None, *self.sayings])
        stopped = await self._call(messages.STOP, messages.StopRequest(Sender(user), target, chance.random() < 0.15))
        senders = {self.witness.inputs[each]["sender"].get("user") for each in stopped}
        self.witness.require(user is None or senders <= {user}, "rights: stop")

    async def _approve(self):
        while any(saying.rounds for saying in self.sayings.values()):
            await asyncio.sleep(self.chance.choice([1, 4, 15]))
            for approval in (await self._call(messages.LIST_APPROVALS, Sender())).pending:
                answer = self.chance.choice(["once", "once", "task", "always", "deny"])
                self.witness.answered(approval, answer)
                with suppress(NotFoundError):
                    await self._call(messages.ANSWER_APPROVAL, messages.ApprovalAnswer(approval.id, answer))

    async def _collect(self, channel):
        while True:
            for delivery in await self._call(messages.DUE_DELIVERIES, messages.DueQuery(channel, 500)):
                self.witness.delivered(delivery)
                if self.chance.random() < 0.2:
                    await asyncio.sleep(3)  # the channel went down before it could say so
                else:
                    await self._call(messages.SETTLE_DELIVERY, messages.DeliveryReport(channel, delivery.key, "sent"))

    async def _use_a_resident(self):
        if self.chance.random() < 0.4:
            with suppress(ConflictError):
                await self._call(messages.CREATE_RESIDENT, messages.NewResident("clerk", RESIDENT_INSTRUCTIONS, None))
            with suppress(NotFoundError):
                await self._call(messages.ASSIGN_CHANNEL, messages.Assignment("desk", "clerk"))
                await asyncio.sleep(self.chance.uniform(0, 20))
                await self._call(messages.DESTROY_RESIDENT, "clerk")


def simulate(seed):
    """Returns what the run exercised. Raises AssertionError, with the seed, if a promise was broken."""
    world = World(seed)
    logging.disable(logging.WARNING)
    try:
        slots = partial(WatchedSlots, world.witness)
        with patch.object(assembly, "ModelSlots", slots), asyncio.Runner(loop_factory=SimulatedLoop) as runner:
            runner.run(world.run())
    except Exception as error:
        raise AssertionError(f"seed {seed}: the kernel raised {error!r}") from error
    finally:
        logging.disable(logging.NOTSET)
    assert not world.witness.broken, f"seed {seed}: {'; '.join(world.witness.broken[:3])}"
    return world.witness.met
