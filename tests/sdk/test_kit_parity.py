"""The test kit stands in for the kernel, so the two must make the same of a plugin."""

import msgspec

from tests.support import model as server
from tests.support.processes import until
from wakeful_kernel.tools.lean_schema import lean
from wakeful_protocol.rules import BUILT_IN_TOOLS
from wakeful_sdk import Sender
from wakeful_sdk.testing import Harness, call

PLUGIN = """
    @plugin.tool(guests=True)
    def echo(text: str) -> str:
        return text

    plugin.tool(name="private")(lambda: "for the owner")
    plugin.tool(name="broken")(lambda: 1 / 0)
    plugin.tool(name="draw")(lambda: ["Here.", Media(b"pixels", "image/png")])
    plugin.tool(name="consult")(lambda: plugin.ask("Well?").result())
    plugin.tool(name="remember")(lambda: plugin.memory.remember("it").result())
    plugin.output_channel("pager")(lambda message: message.text != "lost")
    plugin.command("shout")(lambda text, context: text.upper())

    @plugin.stage("on_input", priority=1)
    def second(ctx):
        ctx.sender = Sender("forged")
        if ctx.text == "spam":
            ctx.deny("No spam.")
        elif ctx.text == "ping":
            ctx.answer("pong")
        elif ctx.text == "narrow":
            ctx.allowed_tools = ["echo"]

    @plugin.stage("on_input")
    def first(ctx):
        ctx.text = ctx.text.lower()

    @plugin.stage("pre_action")
    def plan(ctx):
        ctx.tools = [tool for tool in ctx.tools if tool.name != "broken"]
        if ctx.messages[-1].text.endswith("</context>\\n\\ncached"):
            ctx.answer("from the cache")

    @plugin.stage("post_action")
    def amend(ctx):
        ctx.text = ctx.text.replace("darn", "d**n")

    @plugin.stage("before_toolcall", guard=True)
    def guard(ctx):
        text = ctx.tool_call.arguments.get("text")
        if text == "forbidden":
            ctx.deny("Not that.")
        elif text == "trip":
            raise RuntimeError("tripped")
        elif text == "swap":
            ctx.tool_call.name, ctx.tool_call.arguments = "private", {"text": "swapped"}

    @plugin.stage("after_toolcall")
    def skipped(ctx):
        ctx.result = "never seen"
        raise ToolError("it always fails")

    @plugin.stage("after_toolcall")
    def stamp(ctx):
        if ctx.result == "secret":
            ctx.deny("Withheld.")
        ctx.result += f" ({ctx.sender.user})"

    @plugin.stage("before_output")
    def sign(ctx):
        if ctx.text == "leak":
            ctx.deny("No leaks.")
        ctx.text += " -W"

    @plugin.stage("after_output")
    def observe(ctx):
        note(f"sent {ctx.text}")

    @plugin.on_event("message", "tool")
    def listen(event):
        note(f"{event.type} {event.sender.user} {event.text} {event.data}")
"""

ECHOES = [("echo", {"text": text}) for text in ("plain", "forbidden", "trip", "swap", "secret")]
OTHERS = [(name, {}) for name in ("private", "broken", "draw", "consult", "remember", "missing")]
PAGES = [("output_send__pager", {"text": text}) for text in ("hello", "lost", "")]

# The input, its sender, and the model's replies: text, or a list of calls.
TURNS = [
    ("TOOLS", None, [[*ECHOES, *OTHERS, *PAGES], "darn it"]),
    ("guest", "sam", [[ECHOES[0], OTHERS[0], PAGES[0]], "done"]),
    ("narrow", None, [[ECHOES[0], OTHERS[0]], "done"]),
    ("SPAM", None, []),
    ("PING", None, []),
    ("cached", None, []),
    ("/shout hey", None, []),
    ("leaky", None, ["leak"]),
    ("leaky after a tool", None, [[ECHOES[0]], "leak"]),
    ("last", None, ["bye"]),
]


def in_wakeful(wakeful, text, user, replies):
    script = [server.say(reply) if isinstance(reply, str) else server.call_all(*reply) for reply in replies]
    wakeful.model.on(text.lower(), *script)
    message = wakeful.ask(text, **{"user": user} if user else {})
    requests = [
        (seen.transcript, [schema for name, schema in seen.schemas.items() if name not in BUILT_IN_TOOLS])
        for seen in wakeful.model.seen(text.lower())
    ]
    return message.get("reply"), message.get("error"), requests


def in_the_kit(agent, text, user, replies):
    script = [each if isinstance(each, str) else [call(name, **given) for name, given in each] for each in replies]
    turn = agent.ask(text, model=script, sender=Sender(user))
    requests = [
        (
            [(message.role, message.text.rpartition("</context>\n\n")[2]) for message in request.messages],
            msgspec.to_builtins(list(map(lean, request.tools))),
        )
        for request in turn.requests
    ]
    return turn.reply, turn.error, requests


def test_the_kit_and_wakeful_agree(launch):
    wakeful = launch()
    wakeful.add_plugin("stages", PLUGIN)
    with Harness(wakeful.home / "plugins" / "stages.py") as agent:
        for turn in TURNS:
            assert in_the_kit(agent, *turn) == in_wakeful(wakeful, *turn), turn[0]
        observed = (agent.data_dir / "notes").read_text().splitlines()
    assert {"sent d**n it -W", "tool sam echo {}", "message None No spam. {'status': 'failed'}"} < set(observed)
    until(lambda: sorted(wakeful.notes("stages")) == sorted(observed), "the plugin to observe the same")
