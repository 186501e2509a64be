"""Nothing accepted is lost when a service or a server dies."""

import signal
import threading

import pytest

from tests.support.model import Attempts, call, say
from tests.support.processes import Program, until

COUNTER = """
    @plugin.stage("on_input")
    def count(ctx):
        if ctx.text == "job": note("on_input")

    @plugin.tool
    def quick():
        note("quick")
        return "quick result"

    @plugin.tool
    def slow():
        note("slow"); await_file("never")
"""
both_ways = pytest.mark.parametrize("way", ["embedded", "split"])


def refusal_of(wakeful, path, body):
    response = wakeful.http.post(f"/api/v1/{path}", json=body)
    assert response.status_code == 503
    return response.json()["error"]["message"]


@both_ways
@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM])
def test_after_a_kill_everything_finishes_in_order_and_nothing_runs_twice(launch, model, way, death):
    wakeful = launch(way)
    wakeful.add_plugin("counter", COUNTER)
    earlier = wakeful.ask("earlier")
    ids = [wakeful.send(model.on("job", call("quick"), call("slow")))]
    until(lambda: "slow" in wakeful.notes("counter"), "the tool")
    ids += [wakeful.send(str(number)) for number in range(20)]
    assert wakeful.stop(id=ids.pop(5))
    assert wakeful.programs["kernel"].kill(death) == (0 if death == signal.SIGTERM else -death)
    wakeful.programs["kernel"].start()

    assert {wakeful.message(each)["status"] for each in ids} == {"done"}
    assert wakeful.message(earlier["id"]) == earlier
    assert wakeful.notes("counter") == ["on_input", "quick", "slow"]
    transcript = [text for _, text in model.seen("job")[-1].transcript]
    assert transcript[:5] == ["earlier", "re: earlier", "job", "", "quick result"]
    assert "outcome is unknown" in transcript[6]
    assert [request.text for request in model.requests[4:]] == [str(number) for number in range(20) if number != 4]
    assert "Traceback" not in wakeful.log


@both_ways
def test_the_stack_comes_back_in_order(launch, model, way):
    wakeful = launch(way)
    begun = [wakeful.begin(text, level=level) for level, text in enumerate(["low", "middle", "high"])]
    equal = wakeful.send("equal", level=1)
    wakeful.programs["kernel"].kill()
    for _, finish in begun:
        finish.set()
    wakeful.programs["kernel"].start()
    assert {wakeful.message(each)["status"] for each in (equal, begun[0][0])} == {"done"}
    assert [request.text for request in model.requests[3:]] == ["high", "middle", "equal", "low"]


def test_three_crashes_fail_the_task_that_ran_and_clean_shutdowns_do_not_count(launch, model):
    wakeful = launch()
    bystander, finish = wakeful.begin("bystander")
    culprit, _ = wakeful.begin("culprit", level=1)
    finish.set()
    for count, death in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGTERM, signal.SIGKILL, signal.SIGKILL], 1):
        model.await_request("culprit", count)
        wakeful.ask("/status")  # its write follows the mark that the task has started
        wakeful.programs["kernel"].kill(death)
        wakeful.programs["kernel"].start()
    assert "went down 3 times" in wakeful.message(culprit)["error"]
    assert (wakeful.message(bystander)["status"], len(model.seen("culprit"))) == ("done", 5)


def test_a_dead_kernel_is_a_503_and_a_waiting_caller_still_learns_its_id(launch, model):
    wakeful, replies = launch("split"), []
    text = model.on("x", Attempts(say(threading.Event()), say("resumed")))
    caller = threading.Thread(target=lambda: replies.append(wakeful.ask(text)))
    caller.start()
    model.await_request(text)
    wakeful.programs["kernel"].kill()
    assert refusal_of(wakeful, "messages", {"text": "y"}) == "The kernel service is unavailable: it is not running."
    assert not wakeful.is_healthy()
    until(lambda: model.seen(text)[0].cut_off_at, "the gateway to notice")
    caller.join()
    wakeful.programs["kernel"].start()
    assert wakeful.message(replies[0]["id"])["reply"] == "resumed"


def test_a_message_refused_while_the_kernel_was_paused_does_not_run_when_it_wakes(launch, model):
    wakeful = launch("split")
    wakeful.programs["kernel"].process.send_signal(signal.SIGSTOP)
    assert refusal_of(wakeful, "messages", {"text": "refused"}).endswith("it stopped answering.")
    wakeful.programs["kernel"].process.send_signal(signal.SIGCONT)
    wakeful.ask("later")
    assert [request.text for request in model.requests] == ["later"]


def test_a_gateway_that_dies_in_mid_reply_is_waited_for_but_not_for_ever(launch, model):
    wakeful = launch("split", WAKEFUL_RETRY_S=3)
    message_id = wakeful.send(model.on("x", Attempts(say("half", threading.Event()), say("whole"))))
    model.await_request("x")
    wakeful.restart("provider-gw")
    assert wakeful.message(message_id)["reply"] == "whole"
    wakeful.programs["provider-gw"].kill()
    assert wakeful.ask("y")["error"] == "The provider-gw service is unavailable: it is not running."


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_turn_goes_on_without_memory(launch, fault):
    wakeful = launch("split")
    wakeful.programs["memory"].process.send_signal(fault)
    assert wakeful.ask("hello")["reply"] == "re: hello"
    assert "The memory service is unavailable" in refusal_of(wakeful, "memory/search", {"query": "x"})
    assert (wakeful.services()["memory"]["state"], wakeful.is_healthy()) == ("down", True)


def test_without_redis_work_waits_and_new_messages_are_refused(launch, model):
    wakeful, hold = launch("split"), threading.Event()
    accepted = wakeful.send(model.on("accepted", say(hold, "kept")))
    wakeful.servers["redis"].kill()
    assert "was not accepted. Redis at 127.0.0.1" in refusal_of(wakeful, "messages", {"text": "refused"})
    hold.set()
    assert (wakeful.message(accepted, wait=0.5)["status"], wakeful.is_healthy()) == ("running", False)
    wakeful.servers["redis"].start()
    assert wakeful.message(accepted)["reply"] == "kept"
    assert wakeful.ask("later")["status"] == "done"
    assert model.seen("refused") == []
    assert "Traceback" not in wakeful.log


def test_services_outlast_nats(launch, model):
    wakeful = launch("split")
    accepted = wakeful.send(model.on("accepted", Attempts(say(threading.Event()), say("kept"))))
    model.await_request("accepted")
    wakeful.servers["nats"].kill()
    until(lambda: "Lost NATS" in wakeful.programs["webui"].log, "the web server to notice")
    assert "NATS cannot be reached" in refusal_of(wakeful, "messages", {"text": "refused"})
    until(lambda: model.seen("accepted")[0].cut_off_at, "the gateway to give the call up")
    wakeful.servers["nats"].start()
    until(wakeful.is_healthy, "the services to reconnect")
    assert wakeful.message(accepted)["reply"] == "kept"
    assert model.seen("refused") == []
    assert "Traceback" not in wakeful.log


def test_a_paused_kernel_that_has_been_replaced_exits_without_writing(launch, model, tmp_path):
    wakeful = launch("split")
    old, hold = wakeful.programs["kernel"], threading.Event()
    message_id = wakeful.send(model.on("x", Attempts(say(hold, "from the old"), say("from the new"))))
    model.await_request("x")
    old.process.send_signal(signal.SIGSTOP)
    hold.set()
    with Program(old.command, tmp_path / "new.log", old.environment, lambda log: "is serving" in log):
        model.await_request("x", count=2)
        old.process.send_signal(signal.SIGCONT)
        assert old.process.wait(30) == 1
        assert old.log.endswith("wakeful: Another kernel has taken over this store, so this one stops.\n")
        assert wakeful.message(message_id)["reply"] == "from the new"
