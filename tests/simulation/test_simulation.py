import asyncio
from collections import Counter

import pytest

from tests.simulation.plan import TOOLS
from tests.simulation.world import simulate
from wakeful_kernel import assembly
from wakeful_kernel.agents import runner, task, triage
from wakeful_kernel.api import core_tools
from wakeful_kernel.api.intake import Admission
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.recall import recording
from wakeful_kernel.scheduling.scheduler import Arrived, Scheduler
from wakeful_kernel.scheduling.sharing import Sharing
from wakeful_kernel.scheduling.tool_lock import ToolLock
from wakeful_kernel.state.frame import CallStarted, Exposed, Noted
from wakeful_kernel.state.journal import Journal

MORE_SEEDS = [pytest.param(range(first, first + 475), marks=pytest.mark.slow) for first in range(100, 2000, 475)]


@pytest.mark.timeout(300)
@pytest.mark.parametrize("seeds", [range(100), *MORE_SEEDS], ids=str)
def test_every_promise_holds(seeds):
    met = sum(map(simulate, seeds), Counter())
    exercised = {"done", "stopped", "failed", "crash", "shutdown", "triage", "defer", "steer", "cancel", "resident"}
    exercised |= {"report", "side by side", "waited for the model"}
    assert exercised | {"outage", "job", "exposed call", "answer task", "clock back", "clock on", *TOOLS} <= set(met)


@pytest.mark.slow
def test_a_seed_replays():
    assert [simulate(seed) for seed in range(30)] == [simulate(seed) for seed in range(30)]


def start_tools_before_the_journal_knows(monkeypatch):
    sync = Journal.sync

    def lazy_sync(journal, frame, *steps):
        if not any(isinstance(step, CallStarted) for step in steps):
            return sync(journal, frame, *steps)
        frame.steps += steps
        return asyncio.sleep(0)

    monkeypatch.setattr(Journal, "sync", lazy_sync)


def serve_the_newest_first(monkeypatch):
    handle = Scheduler.handle

    def jump_the_queue(scheduler, event):
        effects = handle(scheduler, event)
        if isinstance(event, Arrived):
            scheduler._waiting[event.level].rotate()
        return effects

    monkeypatch.setattr(Scheduler, "handle", jump_the_queue)


def share_one_conversation_among_guests(monkeypatch):
    named = task.scope_at
    monkeypatch.setattr(task, "scope_at", lambda resident, audience: named(resident, audience.partition(":")[0]))


def let_interrupts_always_go_first(monkeypatch):
    pick = Sharing._next
    monkeypatch.setattr(Sharing, "_next", lambda sharing: sharing._served.clear() or pick(sharing))


def write_the_report_after_the_status(monkeypatch):
    follow_up = Journal.follow_up
    monkeypatch.setattr(
        Journal, "follow_up", lambda *given: asyncio.get_running_loop().call_later(3, follow_up, *given)
    )


def let_triage_pass_what_it_deferred(monkeypatch):
    monkeypatch.setattr(triage, "_is_behind", lambda *_: False)


def run_exclusive_tools_beside_others(monkeypatch):
    acquire = ToolLock.acquire
    monkeypatch.setattr(ToolLock, "acquire", lambda lock, conversation, _: acquire(lock, conversation, False))


def write_the_reply_after_the_status(monkeypatch):
    post = Outbox._post

    def post_later(outbox, delivery):
        asyncio.get_running_loop().call_later(0.5, post, outbox, delivery)
        return asyncio.sleep(0) if delivery.kind == "notice" else None

    monkeypatch.setattr(Outbox, "_post", post_later)


def forget_exposure_in_a_crash(monkeypatch):
    recover = Journal.recover

    async def lossy_recover(journal):
        frames = await recover(journal)
        for frame in frames:
            frame.steps = [Noted() if isinstance(step, Exposed) else step for step in frame.steps]
        return frames

    monkeypatch.setattr(Journal, "recover", lossy_recover)


def hand_over_work_as_a_persons(monkeypatch):
    monkeypatch.setattr(core_tools, "Admission", lambda tools, parent, **_: Admission(tools, parent=parent))


def let_a_steer_in_unmarked(monkeypatch):
    monkeypatch.setattr(runner, "Exposed", lambda _: Noted())


def leave_outside_text_in_the_context(monkeypatch):
    monkeypatch.setattr(recording, "with_stand_ins", lambda exchange, *_: exchange)


def age_records_by_the_wall_clock(monkeypatch):
    monkeypatch.setattr(assembly, "SteadyClock", lambda wall, _: wall)


@pytest.mark.parametrize(
    ("plant", "promise"),
    [
        (start_tools_before_the_journal_knows, "happened twice: tool"),
        (serve_the_newest_first, "out of order within level"),
        (share_one_conversation_among_guests, "text crossed conversations"),
        (let_interrupts_always_go_first, "starved"),
        pytest.param(write_the_report_after_the_status, "not reported once", marks=pytest.mark.slow),
        pytest.param(let_triage_pass_what_it_deferred, "triage passed a deferred message", marks=pytest.mark.slow),
        (run_exclusive_tools_beside_others, "an exclusive tool had company"),
        (write_the_reply_after_the_status, "reply not delivered once"),
        (age_records_by_the_wall_clock, "a final status was dropped"),
        pytest.param(forget_exposure_in_a_crash, "ran without an answer", marks=pytest.mark.slow),
        pytest.param(hand_over_work_as_a_persons, "ran without an answer", marks=pytest.mark.slow),
        (let_a_steer_in_unmarked, "ran without an answer"),
        (leave_outside_text_in_the_context, "ran without an answer"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant, promise):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=rf"seed \d+: .*{promise}") as caught:
        list(map(simulate, range(500)))
    print(caught.value)
