"""The scheduler's rules, one by one and then under random events."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from wakeful_kernel.scheduling.scheduler import (
    Arrived,
    Claimed,
    Finished,
    Halt,
    Held,
    Parked,
    Released,
    Returned,
    Run,
    Scheduler,
    Stepped,
    StopAsked,
    Suspend,
    ToolEnded,
    ToolStarted,
    Unparked,
)


def after(*events):
    scheduler = Scheduler()
    for event in events:
        scheduler.handle(event)
    return scheduler


def test_only_a_strictly_higher_level_pre_empts():
    scheduler = after(Arrived("a", 1, None))
    assert scheduler.handle(Arrived("equal", 1, None)) == scheduler.handle(Arrived("lower", 0, None)) == []
    assert scheduler.handle(Arrived("higher", 2, None)) == [Suspend("a"), Run("higher")]


def test_the_stack_wins_a_tie_and_loses_to_a_higher_level():
    scheduler = after(Arrived("a", 1, None), Arrived("tie", 1, None), Arrived("top", 3, None), Arrived("b", 2, None))
    assert scheduler.handle(Finished("top")) == [Run("b")]
    assert scheduler.handle(Finished("b")) == [Run("a")]
    assert scheduler.handle(Finished("a")) == [Run("tie")]


def test_a_critical_section_puts_pre_emption_off_but_not_stop():
    scheduler = after(Arrived("a", 0, None), Held("a"), Held("a"))
    assert scheduler.handle(Arrived("urgent", 3, None)) == scheduler.handle(Released("a")) == []
    assert scheduler.handle(Released("a")) == [Suspend("a"), Run("urgent")]
    assert after(Arrived("a", 0, None), Held("a")).handle(StopAsked(None)) == [Halt("a")]


def test_stop_means_the_senders_own_task_first():
    scheduler = after(Arrived("owner's", 0, None), Arrived("guest's", 1, "guest"), Arrived("waits", 0, "other"))
    assert scheduler.handle(StopAsked("other")) == []
    assert scheduler.handle(StopAsked(None)) == [Halt("owner's")]
    assert scheduler.handle(StopAsked(None)) == [Halt("guest's")]


def test_a_stopped_task_keeps_the_floor_until_it_has_finished():
    scheduler = after(Arrived("a", 0, None), StopAsked(None))
    assert scheduler.handle(Arrived("urgent", 3, None)) == []
    assert scheduler.handle(Finished("a")) == [Run("urgent")]


def thrice_pre_empted(*before):
    rounds = [event for name in "xyz" for event in (Arrived(name, 1, None), Finished(name))]
    return after(Arrived("victim", 0, None), *before, *rounds)


def test_a_task_pre_empted_three_times_is_raised_until_it_finishes_a_step():
    scheduler = thrice_pre_empted()
    assert scheduler.handle(Arrived("urgent", 3, None)) == []
    assert scheduler.handle(Stepped("victim")) == [Suspend("victim"), Run("urgent")]
    assert thrice_pre_empted().handle(Arrived("kernel's", 4, None)) == [Suspend("victim"), Run("kernel's")]


def test_pre_emptions_during_a_tool_raise_nothing():
    assert thrice_pre_empted(ToolStarted("victim")).handle(Arrived("next", 1, None)) == [Suspend("victim"), Run("next")]
    assert thrice_pre_empted(ToolStarted("victim"), ToolEnded("victim")).handle(Arrived("next", 1, None)) == []


def test_a_parked_task_frees_the_floor_and_then_goes_before_what_waits():
    scheduler = after(Arrived("asks", 0, None), Arrived("b", 0, None), Arrived("c", 0, None))
    assert scheduler.handle(Parked("asks")) == [Suspend("asks"), Run("b")]
    assert scheduler.handle(Unparked("asks")) == []
    assert scheduler.handle(Finished("b")) == [Run("asks")]


def test_an_unparked_interrupt_pre_empts_again():
    scheduler = after(Arrived("low", 0, None), Arrived("asks", 2, None), Parked("asks"))
    assert scheduler.handle(Unparked("asks")) == [Suspend("low"), Run("asks")]


def test_a_claimed_task_keeps_its_place_and_is_its_senders_to_stop():
    events = [Arrived("long", 0, None), Arrived("b", 0, "guest"), Arrived("c", 0, None), Claimed("b")]
    assert (
        after(*events).handle(Finished("long")) == after(*events, Returned("b")).handle(Finished("long")) == [Run("b")]
    )
    assert after(*events, Finished("b")).handle(Finished("long")) == [Run("c")]
    assert after(*events).handle(StopAsked("guest")) == [Halt("b")]


class World:
    """Plays the agent's part, and checks each effect."""

    def __init__(self):
        self.scheduler, self.running = Scheduler(), None
        self.preemptions = Counter()
        self.levels, self.started, self.ended = {}, [], []

    def tell(self, event):
        for effect in self.scheduler.handle(event):
            assert effect.id not in self.ended
            if isinstance(effect, Run):
                assert self.running is None
                self.running = effect.id
                self.started += [effect.id] * (effect.id not in self.started)
            elif isinstance(effect, Suspend):
                assert self.running == effect.id
                self.running = None
                self.preemptions[effect.id] += 1
            else:
                self.finish(effect.id)

    def finish(self, task):
        self.ended.append(task)
        self.running = None if self.running == task else self.running
        self.tell(Finished(task))


@given(st.lists(st.tuples(st.sampled_from(["arrive", "arrive", "finish", "stop"]), st.integers(0, 4)), max_size=60))
def test_under_any_events_the_highest_level_runs_and_every_task_ends_once_in_order(moves):
    world = World()
    for move, number in moves:
        if move == "arrive":
            task = f"{len(world.levels):02}"
            world.levels[task] = number
            world.tell(Arrived(task, number, None))
        elif move == "stop":
            world.tell(StopAsked(None, f"{number * 3:02}" if number else None))
        elif world.running:
            world.finish(world.running)
        open_levels = [level for task, level in world.levels.items() if task not in world.ended]
        raised_to = 3 if world.preemptions[world.running] >= 3 else -1
        assert max(world.levels.get(world.running, -1), raised_to) >= max(open_levels, default=-1)
    while world.running:
        world.finish(world.running)
    assert sorted(world.ended) == list(world.levels)
    for level in range(5):
        order = [task for task in world.started if world.levels[task] == level]
        assert order == sorted(order)
