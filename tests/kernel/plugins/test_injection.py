"""Plugins that speak to the agent, and carry its replies."""

import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.model import call, call_all
from tests.support.processes import until
from tests.support.wakeful import unique
from wakeful_sdk import channel_name

WAYS = ["embedded"]
# Runs Python inside a tool call, or with /run outside any task.
REMOTE = """
    door = plugin.input_channel("door", no_memory=True, recall_policy="none")
    plugin.cleaner("last_word")(lambda text: text.split()[-1])
    def run(code: str, *_):
        try:
            return str(eval(code))
        except Exception as error:
            return f"{type(error).__name__}: {error}"
    plugin.command("run")(run)
    plugin.tool(name="run", guests=True)(lambda code: run(code))
    plugin.tool(name="run_alone", exclusive=True)(lambda code: run(code))
    @plugin.tool(guests=True, effect='reads')
    def describe(context: ToolContext, file: Media | None = None):
        return [context.sender.user, context.channel, context.extra, file and [file.name, len(file.data)]]
"""
CHAT = """
    chat = plugin.input_channel("room/12")
    @plugin.command("hear")
    def hear(argument, _):
        account, _, text = argument.partition(" ")
        return chat.inject(text, account=account).result()
    @plugin.output_channel("room/12", carries=["text", "image", "structured"])
    async def send(message):
        "The living room."
        if message.account == "gone":
            raise UndeliverableError("no such account")
        if (plugin.data_dir / f"down-{message.account}").exists():
            raise ConnectionError("offline")
        note([message.account, message.text, [len(each.data) for each in message.media], message.data])
    plugin.tool(name="draw")(lambda mime: Media(bytes(100_000), mime))
"""
ROOM = channel_name("room/12")


def outside(wakeful, code):
    return wakeful.ask(f"/run {code}")["reply"]


def test_queued_inputs_keep_their_order_and_an_interrupt_goes_first(wakeful, model):
    wakeful.add_plugin("remote", REMOTE)
    busy, hold = wakeful.begin("busy")
    last = outside(wakeful, "[plugin.inject(f'queued {n}') for n in range(5)][-1].result()")
    assert outside(wakeful, "plugin.ask('urgent', priority=1).result()") == "re: urgent"
    hold.set()
    assert (wakeful.message(busy)["status"], wakeful.message(last)["reply"]) == ("done", "re: queued 4")
    assert [seen.text for seen in model.requests] == ["busy", "urgent", "busy", *(f"queued {n}" for n in range(5))]


def test_level_4_takes_the_kernel_capability(embedded):
    for name, capabilities, expected in [("plain", [], "queued"), ("trusted", ["kernel"], "done")]:
        embedded.add_granted(name, REMOTE, *capabilities)
        embedded.begin(unique("busy"), level=3)
        alarm = outside(embedded, "plugin.inject('alarm', priority=4).result()")
        assert embedded.message(alarm, wait=1 if expected == "queued" else 60)["status"] == expected
        embedded.stop(all=True)
        embedded.remove_plugins()


def test_asking_is_refused_where_it_would_deadlock(embedded):
    handler = """
    @plugin.stage("on_input")
    def ask_first(ctx):
        if ctx.text == "hook":
            ctx.answer(run("plugin.ask('inner', priority=3).result()"))
    """
    embedded.add_plugin("remote", REMOTE + handler)
    ask = "plugin.ask('inner', priority={}).result()"
    assert "would deadlock" in embedded.use("run", code=ask.format(0))
    assert embedded.use("run", code=ask.format(1)) == "re: inner"
    assert "would deadlock" in embedded.results_of(call("run", code=ask.format(4)), level=3)[0]
    assert "exclusive tool would deadlock" in embedded.use("run_alone", code=ask.format(3))
    assert "would deadlock" in embedded.ask("hook")["reply"]


def test_an_input_from_a_guests_call_is_the_guests_and_is_no_command(embedded, model):
    embedded.add_plugin("remote", REMOTE)
    model.on("/status", call("describe"))
    [sent] = embedded.results_of(call("run", code="plugin.inject('/status', sender=Sender()).result()"), user="kid")
    embedded.message(sent)
    assert json.loads(model.seen("/status")[-1].results[0])[0] == "kid"


def test_payload_and_media_reach_tools_and_outlive_a_crash(launch, model):
    wakeful = launch()
    wakeful.add_plugin("remote", REMOTE)
    _, hold = wakeful.begin("busy")
    media, payload = "[Media(bytes(9_999_999), 'image/png', 'porch.png')]", {"floor": 2, "priority": 4, "stop": True}
    sent = outside(wakeful, f"door.inject('ring', media={media}, payload={payload}, id='r1').result()")
    assert "reserved, and were skipped: priority, stop" in wakeful.log_of("remote")
    text = f"ring\n[image/png {hashlib.sha256(bytes(9_999_999)).hexdigest()[:16]}]"
    model.on(text, call("describe", file=text[5:]))
    wakeful.restart()
    hold.set()
    assert (sent, wakeful.message(sent)["status"]) == ("door:r1", "done")
    assert json.loads(model.seen(text)[-1].results[0]) == [None, "door", {"floor": 2}, ["porch.png", 9_999_999]]
    assert "this conversation has no media" in wakeful.results_of(call("describe", file=text[5:]), user="kid")[0]
    with closing(sqlite3.connect(wakeful.home / "store.sqlite")) as journal:
        assert b'"memory":{"no_memory":true,"recall_policy":"none"}'.hex().upper() in "".join(journal.iterdump())


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("plugin.inject('x', context_policy='squash').result()", "ValueError: Invalid enum value 'squash'"),
        ("plugin.inject('x', cleaner_name='soap').result()", "ValueError: there is no cleaner named 'soap'"),
        ("plugin.inject('x', urgent=True)", "TypeError: there is no option 'urgent'"),
        ("plugin.inject('x', payload=eval('{\"a\":' * 99 + '1' + '}' * 99)).result()", "nested over 64 deep"),
        ("plugin.inject(' ').result()", "ValueError: The message's text is empty"),
        ("plugin.inject('x', payload={'a': 'a' * 2**16}).result()", "ValueError: the payload is 65,544 bytes"),
        ("plugin.inject(media=[Media(bytes(51 * 2**20))])", "over the limit of 63 items or 52,428,800 bytes"),
        ("door.inject('x', account='stranger').result()", "PermissionError: The account 'stranger' is ignored"),
        ("plugin.memory.search('x').result()", 'PermissionError: this needs capabilities = ["memory"]'),
    ],
)
def test_a_bad_request_raises_in_the_plugin(embedded, code, expected):
    embedded.add_plugin("remote", REMOTE)
    assert expected in outside(embedded, code)


def test_a_plugin_that_loops_cannot_fill_the_queue(embedded):
    embedded.add_plugin("remote", REMOTE)
    embedded.begin("busy")
    code = "[plugin.inject('spam') for _ in range(101)][-1].result()"
    assert "has 100 inputs open already" in outside(embedded, code)
    assert len(embedded.stop(all=True)) == 101


def test_the_memory_options_steer_recall_and_pruning(embedded, model):
    tool = "    plugin.tool(name='look', recall_policy='auto', cleaner_name='last_word')(lambda: 'garage or boiler')"
    embedded.add_plugin("remote", REMOTE + tool)
    embedded.remember({"text": "The boiler code is maple."}, {"text": "The garage code is heron."})

    def recalled(text, code):
        outside(embedded, f"{code}.result()")
        prompt = next(m["content"] for m in model.seen(text)[-1].body["messages"][::-1] if m["role"] == "user")
        return [word for word in ("maple", "heron") if word in prompt]

    assert recalled("boiler garage", "plugin.ask('boiler garage')") == ["maple", "heron"]
    assert recalled("boiler garage", "plugin.ask('boiler garage', cleaner_name='last_word')") == ["heron"]
    assert recalled("boiler garage", "door.ask('boiler garage')") == []
    assert recalled("boiler garage", "door.ask('boiler garage', recall_policy='auto')") == ["maple", "heron"]
    assert recalled(model.on("well?", call("look")), "plugin.ask('well?')") == ["maple"]
    assert model.seen("well?")[-1].results == ["garage or boiler"]

    for number in range(11):
        embedded.ask(f"turn {number}")
    outside(embedded, "plugin.ask('afresh', context_policy='prune').result()")
    assert model.seen("afresh")[0].transcript[0] == ("user", "turn 1")


def test_replies_wait_out_an_outage_in_order_and_hold_up_nobody_else(wakeful):
    wakeful.add_plugin("chat", CHAT)
    for account in ("ann", "bob", "gone"):
        wakeful.api("PUT", f"channels/{ROOM}/accounts/{account}", {"user": account})
    wakeful.touch("chat", "down-ann")
    ids = [wakeful.ask(f"/hear {line}")["reply"] for line in ("ann one", "ann two", "bob /status", "gone three")]
    until(lambda: wakeful.message(ids[3])["delivery"] == "failed", "the refusal")
    assert [wakeful.message(each)["delivery"] for each in ids[:3]] == ["pending", "pending", "sent"]
    (wakeful.home / "data/plugins/chat/down-ann").unlink()
    assert wakeful.await_notes("chat", 3)[1:] == ["['ann', 're: one', [], None]", "['ann', 're: two', [], None]"]
    until(lambda: wakeful.message(ids[1])["delivery"] == "sent", "the settling")


def test_paired_accounts_pass_neither_to_a_waiting_rival_nor_to_a_guest(launch):
    wakeful = launch()
    wakeful.add_plugin("remote", REMOTE)
    wakeful.add_plugin("rival", "plugin.input_channel('door')")
    wakeful.api("PUT", "channels/door/accounts/boss", {"owner": True})
    [refusal] = wakeful.results_of(call("run", code="door.inject('hi', account='boss').result()"), user="kid")
    assert "can only be from that guest" in refusal
    wakeful.api("DELETE", "plugins/remote")
    assert wakeful.await_error("rival", "accounts were paired on it before")["offers"] == {}


def test_the_send_tool_reports_real_delivery_and_goes_with_its_channel(embedded):
    tool = f"output_send__{ROOM}"
    embedded.add_plugin(
        "chat", CHAT + "    plugin.tool(name='close')(lambda: plugin.unregister('output_channel', 'room/12'))"
    )
    picture, sound = embedded.results_of(call_all(("draw", {"mime": "image/png"}), ("draw", {"mime": "audio/ogg"})))
    assert "carries text, image, structured, and not audio/ogg" in embedded.use(tool, media=[sound])
    embedded.use("draw", mime="image/png")
    assert embedded.use(tool, text="look", media=[picture], data={"a": 1}) == "Sent."
    assert embedded.notes("chat") == ["[None, 'look', [100000], {'a': 1}]"]
    embedded.touch("chat", "down-ann")
    assert "did not confirm the send: ConnectionError: offline" in embedded.use(tool, text="hi", account="ann")
    embedded.use("close")
    assert "no tool named" in embedded.use(tool, text="hi")
