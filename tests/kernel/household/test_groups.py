"""What the people in a group share, and what stays with the speaker whose rights read it."""

import json
import re
import threading

import pytest

from tests.support.bridge import Bridge
from tests.support.model import call, delta, say
from tests.support.processes import until
from tests.support.wakeful import unique
from wakeful_kernel.conversation.context import SUMMARY_KEY, Context
from wakeful_kernel.conversation.stubs import _id_of
from wakeful_kernel.state.exchange import Exchange
from wakeful_sdk import ChatMessage, Sender, ToolCall

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "files,lists"}
PRIVATE = "zebracorn"
DIARY = """
@plugin.tool(read_only=True)
def diary(word: str):
    return "".join(f"The dentist is at {n}. {word}. " for n in range(900))
"""


class Family:
    """A group with the owner, as "me", and a guest."""

    def __init__(self, wakeful, kid):
        self.model, self.bridge = wakeful.model, Bridge(wakeful, me=None, kid=kid)
        self.name = f"{self.bridge.name}:family"

    def requests(self, account, words, *replies, **fields):
        text = self.model.on(unique(words), *replies)
        assert self.bridge.ask(account, text, group="family", **fields)["status"] == "done"
        return self.model.seen(text)

    def shown(self, account, words, *replies, **fields):
        return json.dumps([each.body for each in self.requests(account, words, *replies, **fields)])

    def result(self, account, tool, **arguments):
        return self.requests(account, "use a tool", call(tool, **arguments))[-1].results[0]


@pytest.fixture
def family(embedded, model, user):
    return Family(embedded, user)


def test_only_the_reply_reaches_another_speaker(embedded, family):
    embedded.add_plugin("diary", DIARY)
    reading = [delta(content=f"I will look for {PRIVATE}."), *call("diary", word=PRIVATE)]
    [preview] = family.requests("me", "When is the dentist?", reading, say("At nine."))[-1].results
    output_id = re.search(r'id "(\w+)"', preview)[1]

    shown = family.shown("kid", "What else about the dentist?", call("memory_search", query="dentist"))
    assert "When is the dentist?" in shown
    assert "At nine." in shown
    assert PRIVATE not in shown
    assert "has no output" in family.result("kid", "tool_output", id=output_id)
    assert PRIVATE in family.result("me", "tool_output", id=output_id)
    assert f"I will look for {PRIVATE}" in family.shown("me", "And then?")

    family.bridge.ask("me", "/new", group="family")
    shown = family.shown("kid", "The dentist, again?", call("memory_search", query="dentist nine"))
    assert "At nine." in shown
    assert PRIVATE not in shown


def test_a_stub_reopens_only_for_its_speaker(embedded, family):
    (embedded.workspace / "diary.txt").write_text(PRIVATE)
    family.requests("me", "Read it", call("file_read", path="diary.txt"), say("Done."))
    stub_id = _id_of(
        next(m["content"] for m in family.requests("me", "So?")[0].body["messages"] if m["role"] == "tool")
    )
    assert "has no output" in family.result("kid", "tool_output", id=stub_id)
    assert PRIVATE in family.result("me", "tool_output", id=stub_id)


def test_a_report_stays_with_whoever_handed_the_work_over(embedded, model, family):
    hold, job = threading.Event(), model.on(unique(f"Look into {PRIVATE}"), say(f"The ferry found {PRIVATE}."))

    def is_report(body):
        return "This is its report" in body["messages"][-1]["content"]

    model.rule = lambda body: is_report(body) and say(hold, "The ferry is late.")
    family.requests("me", "Find the ferry", call("resident_job", text=job))
    until(lambda: any(is_report(each.body) for each in model.requests), "the report")
    meanwhile = family.shown("kid", "Any ferry news?", level=1)
    hold.set()
    assert "Unfinished task report:" in meanwhile
    later = family.shown("kid", "And now?", call("memory_search", query="ferry found"))
    assert "The ferry is late." in later
    assert PRIVATE not in meanwhile + later


def test_results_that_format_1_archived_are_not_recalled(embedded, family):
    turn = "turn-0123456789abcdef"
    embedded.remember(
        {"id": f"{turn}/result-1", "text": f"The plumber costs {PRIVATE}.", "role": "tool"},
        {"id": f"{turn}/reply", "text": "The plumber comes at noon.", "role": "assistant"},
        group=family.name,
    )
    shown = family.shown("kid", "What about the plumber?", call("memory_search", query="plumber costs"))
    assert "comes at noon" in shown
    assert PRIVATE not in shown


def test_a_context_of_format_1_shows_only_what_the_group_heard():
    def stored(message_id, scene, asked, reply):
        messages = [
            ChatMessage(role="user", text=asked),
            ChatMessage(role="assistant", tool_calls=[ToolCall(id="1", name="read", arguments={"path": PRIVATE})]),
            ChatMessage(role="tool", tool_call_id="1", text=PRIVATE),
            ChatMessage(role="assistant", text=reply),
        ]
        return Exchange(message_id, 1, messages, speaker="The owner", scene=scene)

    exchanges = {
        SUMMARY_KEY: stored("", None, "What has happened?", PRIVATE),
        "1": stored("chat:1", "chat", "When?", "At nine."),
        "2": stored("plugin.cron:2", "chat", PRIVATE, "Time to go."),
        "3": stored("handed-over", "api", PRIVATE, PRIVATE),
    }
    context = Context("resident:1:group:chat:family", exchanges, None, None, None)
    context.resize(10_000)
    shown = repr(context.history(Sender("kid", "chat:family")))
    assert all(text in shown for text in ("When?", "At nine.", "Time to go."))
    assert PRIVATE not in shown
    assert context.summary is None


def test_only_the_households_group_has_its_notes_and_lists(embedded, family, user):
    def mark(is_household):
        return embedded.http.put(f"/api/v1/groups/{family.name}", json={"is_household": is_household}).status_code

    embedded.use("memory_remember", text=f"The bins go out on {user}.", shared=True)
    embedded.use("list_add", items=["saffron"])
    assert mark(True) == 404
    assert "bins go out on" not in family.shown("me", "When do the bins go?", call("memory_search", query="bins"))
    assert "marks it as the household's" in family.result("kid", "memory_remember", text="Mine.", shared=True)
    assert "saffron" not in family.result("me", "list_show")

    assert mark(True) == 204
    assert {each["name"]: each["is_household"] for each in embedded.api("GET", "groups")["groups"]}[family.name]
    assert "bins go out on" in family.shown("kid", "When do the bins go?")
    assert "saffron" in family.result("kid", "list_show")
    family.result("kid", "memory_remember", text="The hamster is called Quill.", shared=True)
    assert f"{user}, a note, shared): The hamster" in embedded.use("memory_search", query="hamster")

    assert mark(False) == 204
    assert "go out on" not in family.result("kid", "memory_search", query="bins")


def test_forgetting_a_household_note_reaches_its_groups_archived_replies(embedded, family):
    note = embedded.use("memory_remember", text="The padlock opens with kumquat.", shared=True).split()[-1][:-1]
    family.requests("me", "Hello")
    embedded.api("PUT", f"groups/{family.name}", {"is_household": True})
    family.requests("kid", "The padlock?", call("memory_search", query="padlock"), say("It opens with kumquat."))
    assert "in memory" in family.bridge.ask("me", "/new", group="family")["reply"]
    assert "kumquat" in str(embedded.api("GET", f"history?group={family.name}"))
    embedded.api("DELETE", f"memory/documents/{note}?shared=true")
    assert "kumquat" not in str(embedded.api("GET", f"history?group={family.name}"))
