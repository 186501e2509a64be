"""Sensitive calls wait for the owner."""

import re

import pytest

from tests.support.bridge import Bridge
from tests.support.model import call
from tests.support.processes import until
from tests.support.wakeful import unique

BANK = """
    @plugin.tool(sensitive=True, guests=True)
    def pay(amount: int):
        note(amount)
        return "paid"

    @plugin.stage("before_toolcall")
    def check(ctx):
        if ctx.tool_call.arguments.get("amount") == 999:
            ctx.tool_call.arguments["amount"] = 1000
            ctx.require_approval("That is a lot.")
"""


def request_payment(wakeful, amount=5, **fields):
    text = wakeful.model.on(unique("pay"), call("pay", amount=amount))
    return text, wakeful.send(text, **fields)


def pending(wakeful):
    [approval] = until(lambda: wakeful.api("GET", "approvals")["pending"], "the request for approval")
    return approval


def answer(wakeful, word):
    wakeful.api("POST", f"approvals/{pending(wakeful)['id']}", {"answer": word})


@pytest.mark.parametrize(
    ("word", "result", "paid"), [("once", "paid", ["5"]), ("deny", "The owner denied this call.", [])]
)
def test_the_agent_is_free_while_a_call_waits_for_its_answer(wakeful, model, word, result, paid):
    wakeful.add_plugin("bank", BANK)
    text, task = request_payment(wakeful)
    approval = pending(wakeful)
    assert (approval["tool"], approval["arguments"], approval["message_id"]) == ("pay", {"amount": 5}, task)
    assert wakeful.ask("meanwhile")["status"] == "done"
    assert (wakeful.status_of(task), wakeful.notes("bank")) == ("suspended", [])
    assert wakeful.http.post("/api/v1/messages", json={"text": "/steer make it 4"}).status_code == 409
    assert f"/approve {approval['id']}" in wakeful.ask("/status")["reply"]
    answer(wakeful, word)
    wakeful.message(task)
    assert (model.seen(text)[-1].results, wakeful.notes("bank")) == ([result], paid)
    assert wakeful.http.post(f"/api/v1/approvals/{approval['id']}", json={"answer": "once"}).status_code == 404


def test_always_is_for_one_person_and_one_question_and_can_be_revoked(wakeful):
    wakeful.add_plugin("bank", BANK)
    request_payment(wakeful, user="kid")
    answer(wakeful, "always")
    assert wakeful.results_of(call("pay", amount=5), user="kid") == ["paid"]
    for fields, reason in (
        ({"user": "other"}, ""),
        ({"user": "kid", "amount": 6}, ""),
        ({"user": "kid", "amount": 999}, "That is a lot."),
    ):
        request_payment(wakeful, **fields)
        assert pending(wakeful)["reason"] == reason
        answer(wakeful, "deny")
    [standing] = wakeful.api("GET", "approvals")["standing"]
    wakeful.api("DELETE", f"approvals/standing/{standing['id']}")
    _, task = request_payment(wakeful, user="kid")
    assert pending(wakeful)["user"] == "kid"
    assert wakeful.stop(user="kid") == [task]
    assert (wakeful.api("GET", "approvals")["pending"], wakeful.notes("bank")) == ([], ["5", "5"])


def test_the_owner_is_asked_in_private_on_their_channel_and_a_guest_cannot_answer(wakeful, model):
    wakeful.add_plugin("bank", BANK)
    owners, family = Bridge(wakeful, me=None), Bridge(wakeful, kid="kid")
    family.post("kid", model.on("pay up", call("pay", amount=5)), group="family")
    assert family.receive() == ("family", "This is waiting for the owner's approval.")
    recipient, question = owners.receive()
    assert (recipient, question.splitlines()[:3]) == (
        "me",
        ["**May I do this for kid?** pay (`pay`)", "```", "amount: 5"],
    )
    command = re.search(r"/approve \w+", question)[0]
    assert wakeful.ask(command, user="kid")["error"] == "Only the owner can answer that."
    assert owners.ask("me", command)["reply"] == "Approved."
    assert family.receive() == ("family", "re: pay up")


@pytest.mark.parametrize("way", ["embedded", "split"])
def test_a_request_outlives_any_number_of_crashes_and_runs_as_it_was_shown(launch, way):
    wakeful = launch(way)
    wakeful.add_plugin("bank", BANK)
    _, task = request_payment(wakeful, amount=999)
    before = pending(wakeful)
    wakeful.ask("/status")
    for _ in range(3):
        wakeful.restart()
        assert pending(wakeful) == before
    answer(wakeful, "once")
    assert (wakeful.message(task)["status"], wakeful.notes("bank")) == ("done", ["1000"])


def test_no_answer_is_a_denial(launch, model):
    wakeful = launch(WAKEFUL_APPROVAL_TIMEOUT_S=0.2)
    wakeful.add_plugin("bank", BANK)
    text = model.on("pay", call("pay", amount=5))
    assert b"May I do this?" in wakeful.run("ask", text).stderr
    assert ("did not answer in time" in model.seen(text)[-1].results[0], wakeful.notes("bank")) == (True, [])
