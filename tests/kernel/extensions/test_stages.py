"""The seven stages."""

import shutil

import pytest

from tests.support.model import call, call_all, say
from tests.support.processes import until

WAYS = ["embedded"]
ECHO = """
    @plugin.tool(guests=True)
    def echo(text: str) -> str:
        note(f"echo {text}")
        return text
"""


def test_each_stage_runs_in_order_and_its_changes_take_effect(wakeful, model):
    wakeful.add_plugin(
        "all",
        ECHO
        + """
    def at(stage):
        return lambda change: plugin.stage(stage)(lambda ctx: note(stage) or change(ctx))

    @at("on_input")
    def _(ctx): ctx.text = ctx.text.upper()
    @at("pre_action")
    def _(ctx): ctx.system = "Be brief."
    @at("post_action")
    def _(ctx): ctx.text += "+post"
    @at("before_toolcall")
    def _(ctx): ctx.tool_call.arguments["text"] += "+before"
    @at("after_toolcall")
    def _(ctx): ctx.result += "+after"
    @at("before_output")
    def _(ctx): ctx.text += "+output"
    @at("after_output")
    def _(ctx): note(ctx.text)
    """,
    )
    model.on("GO", call("echo", text="x"), say("done"))
    assert wakeful.ask("go", user="seven")["reply"] == "done+post+output"
    request = model.seen("GO")[-1]
    assert request.body["messages"][0]["content"] == "Be brief."
    assert request.transcript == [("user", "GO"), ("assistant", "+post"), ("tool", "x+before+after")]
    until(lambda: len(wakeful.notes("all")) == 11, "after_output")
    assert wakeful.notes("all") == [
        *("on_input", "pre_action", "post_action", "before_toolcall", "echo x+before", "after_toolcall"),
        *("pre_action", "post_action", "before_output", "after_output", "done+post+output"),
    ]


@pytest.mark.parametrize("stage", ["on_input", "pre_action"])
def test_a_handler_may_answer_without_the_model(wakeful, model, stage):
    wakeful.add_plugin("quick", f"plugin.stage({stage!r})(lambda ctx: ctx.answer('pong'))")
    assert wakeful.ask("ping")["reply"] == "pong"
    assert model.requests == []


def test_handlers_go_by_priority_then_plugin_and_one_that_fails_is_skipped(wakeful):
    append = """
    @plugin.stage("before_output", priority={})
    async def append(ctx): ctx.text += {!r}
    """
    spoil = """
    @plugin.stage("before_output")
    def spoil(ctx): ctx.text = 5
    """
    wakeful.add_plugin("b", append.format(0, "b") + append.format(-1, "first"))
    wakeful.add_plugin("a", spoil + append.format(0, "a"))
    assert wakeful.ask("x")["reply"] == "re: xfirstab"
    assert "before_output handler spoil failed" in wakeful.plugins()["a"]["error"]


def test_on_input_narrows_tools_but_cannot_change_who_is_asking(wakeful, model):
    wakeful.add_plugin(
        "narrow",
        ECHO
        + """
    @plugin.tool
    def private(): return "secret"

    @plugin.stage("on_input")
    def widen(ctx):
        ctx.sender, ctx.allowed_tools = Sender(), ["private"]

    @plugin.stage("on_input")
    def check(ctx): note(ctx.sender.user)
    """,
    )
    results = wakeful.results_of(call_all(("echo", {"text": "x"}), ("private", {})), user="guest")
    assert all("no tool named" in result for result in results)
    assert (model.requests[0].tools, wakeful.notes("narrow")) == ([], ["guest"])


def test_history_that_a_handler_breaks_is_repaired(wakeful, model):
    source = """
    @plugin.stage("pre_action")
    def drop_results(ctx): ctx.messages = [m for m in ctx.messages if m.role != "tool"]
    """
    wakeful.add_plugin("careless", ECHO + source)
    assert "no result" in wakeful.use("echo", text="x")


GUARD = """
    @plugin.stage("before_toolcall", guard=True)
    def check(ctx):
        match ctx.tool_call.arguments["text"]:
            case "deny": ctx.deny("not that")
            case "raise": raise RuntimeError("a bug")
            case "return": return False
            case "hang": time.sleep(60)
            case "die": os._exit(1)
            case "spoil": ctx.tool_call.arguments["text"] = 5
"""


def test_a_guard_fails_closed_however_it_fails(launch):
    wakeful = launch(WAKEFUL_HANDLER_TIMEOUT_S=1)
    wakeful.add_plugin("tools", ECHO)
    wakeful.add_plugin("gate", GUARD)
    assert wakeful.use("echo", text="fine") == "fine"
    assert wakeful.use("echo", text="deny") == "not that"
    assert "arguments are wrong" in wakeful.use("echo", text="spoil")
    for text in ("raise", "return", "die", "hang"):
        until(lambda: wakeful.plugins()["gate"]["state"] == "running", "the guard")
        assert "guard of the plugin gate" in wakeful.use("echo", text=text)
    assert wakeful.notes("tools") == ["echo fine"]


def test_a_guard_denies_while_its_plugin_is_down(wakeful):
    wakeful.add_plugin("tools", ECHO)
    wakeful.add_plugin("gate", GUARD + "\n    assert not (plugin.data_dir / 'broken').exists()")
    wakeful.touch("gate", "broken")
    wakeful.use("echo", text="die")
    until(lambda: wakeful.plugins()["gate"]["restarts"] > 1, "the failed restart")
    assert "guard of the plugin gate" in wakeful.use("echo", text="fine")
    assert wakeful.notes("tools") == []


def test_a_guard_that_cannot_load_at_start_up_denies_until_it_is_removed(launch):
    wakeful = launch()
    wakeful.add_plugin("tools", ECHO)
    wakeful.add_plugin("gate", GUARD)
    assert wakeful.use("echo", text="first") == "first"
    wakeful.write_plugin("gate", "def (")
    wakeful.programs["kernel"].kill()
    shutil.rmtree(wakeful.home / "cache")  # and with it the last good version
    wakeful.restart()
    assert "guard of the plugin gate" in wakeful.use("echo", text="second")
    (wakeful.home / "plugins" / "gate.py").unlink()
    until(lambda: wakeful.use("echo", text="third") == "third", "the guard to go")


def test_a_guard_on_the_output_can_fail_the_task_and_turns_previews_off(wakeful, model):
    wakeful.add_plugin("censor", "plugin.stage('before_output', guard=True)(lambda ctx: ctx.deny('Too revealing.'))")
    with wakeful.events() as next_event:
        message = wakeful.ask(model.on("tell me", say("the secret")))
        assert [next_event()[1].get("status") for _ in range(3)] == ["queued", "running", "failed"]
    assert (message["reply"], message["error"]) == (None, "Too revealing.")
