"""Interrupts, steering, stop, and the commands."""

import threading

from tests.support.model import call, say
from tests.support.processes import until
from tests.support.wakeful import unique

WORKER = """
    @plugin.tool
    def work() -> str:
        note("began"); await_file("go"); note("ended")
        return "worked"

    @plugin.tool(exclusive=True)
    def work_alone() -> str:
        return work()
"""


def test_interrupts_nest_and_their_victims_resume(wakeful, model):
    low, finish_low = wakeful.begin("low", user="nest")
    middle, finish_middle = wakeful.begin("middle", level=1, user="nest")
    equal = wakeful.send("equal", level=1, user="nest")
    assert [wakeful.status_of(each) for each in (low, middle, equal)] == ["suspended", "running", "queued"]
    assert wakeful.ask("high", level=99, user="nest")["status"] == "done"
    finish_middle.set()
    finish_low.set()
    assert wakeful.message(low)["reply"] == "re: low"
    assert [request.text for request in model.requests] == ["low", "middle", "high", "middle", "equal", "low"]
    assert model.seen("low")[0].cut_off_at
    assert [text for role, text in model.seen("low")[1].transcript if role == "user"] == [
        "high",
        "middle",
        "equal",
        "low",
    ]


def test_a_tool_runs_on_through_an_interrupt_and_only_once(wakeful, model):
    wakeful.add_plugin("worker", WORKER)
    victim = wakeful.send(model.on("job", call("work")))
    until(lambda: wakeful.notes("worker"), "the tool")
    assert wakeful.ask("urgent", level=2)["status"] == "done"
    wakeful.touch("worker", "go")
    assert wakeful.message(victim)["status"] == "done"
    assert wakeful.notes("worker") == ["began", "ended"]
    assert model.seen("job")[-1].results == ["worked"]


def test_an_interrupt_waits_for_an_exclusive_tool_and_no_longer(wakeful, model):
    wakeful.add_plugin("worker", WORKER)
    hold = threading.Event()
    victim = wakeful.send(model.on("job", call("work_alone"), say(hold, "done")))
    until(lambda: wakeful.notes("worker"), "the tool")
    urgent = wakeful.send("urgent", level=3)
    assert wakeful.message(urgent, wait=0.2)["status"] == "queued"
    wakeful.touch("worker", "go")
    assert wakeful.message(urgent)["status"] == "done"
    hold.set()
    assert wakeful.message(victim)["reply"] == "done"


def test_stop_closes_the_stream_and_the_queue_moves_on(wakeful, model):
    running, _ = wakeful.begin("endless", user="stopper")
    waiting = wakeful.send("next", user="stopper")
    assert wakeful.stop() == []
    assert wakeful.stop(user="stopper") == [running]
    assert wakeful.status_of(running) == "stopped"
    until(lambda: model.seen("endless")[0].cut_off_at, "the stream to close")
    assert wakeful.message(waiting)["status"] == "done"
    assert model.seen("next")[0].transcript[1] == ("assistant", "(This task was stopped before it was done.)")


def test_stop_by_id_and_stop_all_reach_what_waits(wakeful, model):
    suspended, _ = wakeful.begin("suspended")
    running, _ = wakeful.begin("running", level=1)
    first, second = wakeful.send("first"), wakeful.send("second")
    assert wakeful.stop(id=first) == [first]
    assert wakeful.stop(all=True) == [running, suspended, second]
    assert wakeful.stop() == wakeful.stop(id=first) == []
    assert [request.text for request in model.requests] == ["suspended", "running"]


def test_a_guest_stops_only_their_own(wakeful):
    owners, _ = wakeful.begin("the owner's")
    assert wakeful.stop(user="guest") == wakeful.stop(user="guest", id=owners) == []
    guests, _ = wakeful.begin("the guest's", user="guest")
    assert wakeful.stop(user="guest", all=True) == [guests]
    assert wakeful.status_of(owners) == "running"


def test_a_full_queue_refuses_its_sender_alone_and_drops_nothing(launch):
    wakeful = launch(WAKEFUL_QUEUE_LIMIT=2)
    first, hold = wakeful.begin("first")
    second = wakeful.send("second")
    refused = wakeful.http.post("/api/v1/messages", json={"text": "third"})
    assert refused.status_code == 429
    assert "queue is full at 2" in refused.json()["error"]["message"]
    wakeful.begin("a share of one", user="kid")
    flood = wakeful.http.post("/api/v1/messages", json={"text": "x", "level": 3, "user": "kid"})
    assert (flood.status_code, "Your share of the queue" in flood.text) == (429, True)
    assert wakeful.ask("still served", user="gran")["status"] == "done"
    assert wakeful.ask("urgent", level=1)["status"] == "done"
    hold.set()
    assert [wakeful.message(each)["status"] for each in (first, second)] == ["done", "done"]


def test_the_interrupter_hears_of_the_suspended_task_and_may_cancel_it_only_in_its_conversation(wakeful, model):
    victim, _ = wakeful.begin("book a table", user="diner")
    cancel = call("cancel_task", id=victim)
    assert "no unfinished task" in wakeful.results_of(cancel, level=1)[0]
    assert "book a table" not in str(model.requests[1].body)
    assert wakeful.ask(model.on("never mind", cancel), user="diner", level=1)["status"] == "done"
    assert f"Unfinished task {victim}: book a table" in model.seen("never mind")[0].body["messages"][-1]["content"]
    assert (model.seen("never mind")[-1].results, wakeful.status_of(victim)) == (["Cancelled."], "stopped")


def test_a_task_that_is_pre_empted_three_times_finishes_its_step_but_can_be_stopped(wakeful, model):
    for ending in ("done", "stopped"):
        victim, finish = wakeful.begin(ending)
        for count in range(2, 5):
            wakeful.ask("again", level=1)
            model.await_request(ending, count)
        fourth = wakeful.send("fourth", level=3)
        assert wakeful.status_of(fourth) == "queued"
        finish.set() if ending == "done" else wakeful.stop()
        assert [wakeful.message(each)["status"] for each in (victim, fourth)] == [ending, "done"]


def test_stop_between_two_steps_runs_no_more(wakeful, model):
    gap = "    plugin.stage('before_toolcall')(lambda ctx: note('between') or await_file('go'))"
    wakeful.add_plugin("worker", WORKER + gap)
    message_id = wakeful.send(model.on("job", call("work")))
    until(lambda: wakeful.notes("worker"), "the handler")
    assert wakeful.stop() == [message_id]
    wakeful.touch("worker", "go")
    wakeful.ask("afterwards")
    assert wakeful.notes("worker") == ["between"]


def test_a_steer_joins_its_senders_task_and_one_reply_covers_both(wakeful, model):
    task, finish = wakeful.begin("paint it", user="painter")
    steer, strangers = wakeful.send("/steer in blue", user="painter"), wakeful.send("in red", steer=True)
    finish.set()
    both = "paint it\n\nin blue"
    assert wakeful.message(steer)["reply"] == "Added to the running task."
    assert wakeful.message(task)["reply"] == f"re: {both}"
    assert model.seen(both)[0].transcript == [("user", both)]
    assert wakeful.message(strangers)["reply"] == "re: in red"
    wakeful.ask("later", user="painter")
    assert [text for _, text in model.seen("later")[0].transcript] == [both, f"re: {both}", "later"]


def test_a_steer_gets_in_before_the_calls_that_the_model_was_just_making(wakeful, model):
    wakeful.add_plugin("worker", WORKER)
    hold = threading.Event()
    task = wakeful.send(model.on("do it", [hold, *call("work")]))
    model.await_request("do it")
    wakeful.send("/steer no, wait")
    hold.set()
    assert (wakeful.message(task)["reply"], wakeful.notes("worker")) == ("re: do it\n\nno, wait", [])


def test_merged_inputs_have_only_the_rights_of_both(wakeful, model):
    narrow = """
    @plugin.stage("on_input")
    def narrow(ctx):
        ctx.allowed_tools = {"both": ["work", "work_alone"], "fewer": ["work", "other"]}[ctx.text]
    """
    wakeful.add_plugin("worker", WORKER + narrow)
    task, finish = wakeful.begin("both")
    wakeful.send("fewer", steer=True)
    finish.set()
    wakeful.message(task)
    assert [request.tools for request in model.requests] == [["work", "work_alone"], ["work"]]


def test_a_steer_is_stopped_with_its_task(wakeful):
    task, _ = wakeful.begin("paint it")
    steer = wakeful.send("in blue", steer=True)
    assert wakeful.stop() == [task, steer]


def test_commands_bypass_the_queue_and_every_handler(wakeful, model):
    task, _ = wakeful.begin("a long job")
    wakeful.begin("a guest's secret", user="kid")
    wakeful.add_plugin("wall", "plugin.stage('on_input', guard=True)(lambda ctx: ctx.deny('no'))")
    waiting = wakeful.send("next")
    assert wakeful.ask("/status")["reply"] == "running: a long job\nqueued: next\nOpen in other conversations: 1"
    assert "/approve" in wakeful.ask("/help")["reply"]
    assert "/usage" not in wakeful.ask(" /HELP@wakeful_bot", user="guest")["reply"]
    assert wakeful.ask("/stop", user="guest")["reply"] == "Nothing was running."
    assert "Nothing was stopped" in wakeful.ask(f"/stop {waiting}")["error"]
    assert wakeful.ask("/steer")["error"] == "Say what to add: /steer TEXT"
    assert wakeful.ask("/stop")["reply"] == "Stopped 1 task."
    assert [wakeful.message(each)["status"] for each in (task, waiting)] == ["stopped", "failed"]


def test_a_resent_stop_does_not_stop_the_next_task(wakeful):
    command = unique("stop")
    wakeful.begin("first")
    wakeful.ask("/stop", id=command)
    second, _ = wakeful.begin("second")
    assert (wakeful.ask("/stop", id=command)["reply"], wakeful.status_of(second)) == ("Stopped 1 task.", "running")
    assert wakeful.ask("/interrupt /stopwatch is a path")["reply"] == "re: /stopwatch is a path"
