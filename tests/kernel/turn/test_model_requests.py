"""What the kernel asks of the gateway, seen on the bus."""

import asyncio
import time
import uuid
from contextlib import asynccontextmanager

import pytest

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.messages import MessageQuery, ModelReply, Picture, Submission, Usage
from wakeful_common.settings import Settings
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_common.vault import Vault
from wakeful_kernel.assembly import assemble
from wakeful_kernel.conversation import output_store
from wakeful_kernel.extensions.registry import Handler, Tool
from wakeful_kernel.state.frame import Frame, Input
from wakeful_kernel.state.token_budget import size_of_request
from wakeful_protocol.offers import HandlerOffer, ToolOffer
from wakeful_protocol.references import Hashed, with_references
from wakeful_sdk import ChatMessage, Media, Reasoning, Sender, ToolCall

PNG = b"\x89PNG\r\n\x1a\n"


class Rig:
    def __init__(self, folder):
        self._folder, self.bus = folder, Bus(InProcessTransport())
        self.requests, self.script = [], []
        self.window_tokens, self.ratio, self.now = 32_000, 1, time.time()

    @asynccontextmanager
    async def running(self):
        settings, vault = Settings(home=self._folder, triage_after_s=0.05), Vault(lambda: "a key")
        async with (
            open_sqlite_store(self._folder) as store,
            self.bus.serve_stream(messages.COMPLETE, self._complete),
            self.bus.serve(messages.WINDOW, lambda _: asyncio.sleep(0, self.window_tokens)),
            assemble(settings, self.bus, store, vault, self._plugins, lambda: self.now, lambda: uuid.uuid4().hex),
        ):
            yield

    async def ask(self, text, *script):
        self.script = list(script)
        return await self.outcome(await self.send(text))

    async def send(self, text):
        return (await self.bus.call(messages.SUBMIT, Submission(id=uuid.uuid4().hex, text=text))).id

    async def outcome(self, message_id):
        return await self.bus.call(messages.GET_MESSAGE, MessageQuery(message_id, 9))

    def shelved(self, *contents):
        media = tuple(Hashed.of(Media(data, "image/png")) for data in contents)
        self.core.media.put(Sender(), media)
        return with_references("", media)

    @asynccontextmanager
    async def _plugins(self, core):
        async def rebuild(context):
            context.tool_calls = [ToolCall(id=c.id, name=c.name, arguments=c.arguments) for c in context.tool_calls]
            return context

        self.core = core
        echo = Tool(
            "kit", ToolOffer(name="echo", effect="reads"), lambda arguments, _: asyncio.sleep(0, arguments["text"])
        )
        handler = Handler("kit", HandlerOffer(stage="post_action", name="rebuild"), rebuild, print)
        core.registry.replace("kit", [echo, handler])
        yield

    async def _complete(self, request, _):
        self.requests.append(request)
        answer = self.script.pop(0) if self.script else ChatMessage(role="assistant", text="ok")
        if isinstance(answer, asyncio.Event):
            answer.set()
            await asyncio.Future()
        return ModelReply(answer, Usage(size_of_request(request) * self.ratio), "a/b", 0.5, self.window_tokens)


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def echoing(*texts, **fields):
    calls = [ToolCall(id=f"c{n}", name="echo", arguments={"text": t}, signature="sig") for n, t in enumerate(texts)]
    return ChatMessage(role="assistant", tool_calls=calls, **fields)


async def test_reasoning_and_signatures_come_back_after_a_handler_and_a_restart(rig):
    first = echoing("hi", reasoning=Reasoning(provider="a", model="a/b", text="hm", blocks=[{"thinking": "hm"}]))
    last = ChatMessage(role="assistant", text="done", reasoning=Reasoning(provider="a", text="so"))
    async with rig.running():
        assert (await rig.ask("one", first, last)).reply == "done"
    async with rig.running():
        await rig.ask("two")
    assert rig.requests[1].messages[1] == first
    assert rig.requests[2].messages[1::2] == [
        echoing("hi", reasoning=Reasoning(provider="a", model="a/b", text="hm")),
        last,
    ]
    assert [request.stable_messages for request in rig.requests] == [0, 0, 4]


async def test_what_was_spent_before_a_restart_is_counted(rig):
    rig.script = [echoing("hi"), is_stuck := asyncio.Event()]
    async with rig.running():
        message_id = await rig.send("one")
        await is_stuck.wait()
    async with rig.running():
        usage = (await rig.outcome(message_id)).usage
    assert (usage.requests, usage.cost_usd) == (2, 1)


async def test_pictures_go_in_user_messages_and_only_in_their_own_turn(rig):
    async with rig.running():
        given, drawn = rig.shelved(PNG + b"1"), rig.shelved(PNG + b"2", b"no picture", PNG + bytes(2**22))
        await rig.ask(f"look {given}", echoing(drawn, "plain"))
        await rig.ask("and now?")
        await rig.ask(rig.shelved(*(PNG + b"%d" % n for n in range(10))))
    _, second, later, many = rig.requests
    assert [message.role for message in second.messages] == ["user", "assistant", "tool", "tool", "user"]
    assert second.pictures == {0: [Picture("image/png", PNG + b"1")], 4: [Picture("image/png", PNG + b"2")]}
    assert second.messages[-1].text.endswith(f"look {given}")
    assert (later.pictures, later.stable_messages) == ({}, 5)
    assert [picture.data[-1:] for picture in many.pictures[7]] == [b"%d" % n for n in range(2, 10)]


async def test_history_follows_the_window_and_the_reported_usage(rig):
    async def turns_shown(count=3):
        for _ in range(count):
            await rig.ask("word " * 200)
        return rig.requests[-1].stable_messages // 2

    rig.window_tokens = 8000
    async with rig.running():
        assert 12 <= await turns_shown(30) <= 18
        rig.ratio = 2
        assert 5 <= await turns_shown(6) <= 9
        rig.window_tokens = 100_000
        await rig.bus.publish(messages.MODELS_CHANGED, messages.Empty())
        assert await turns_shown(10) >= 20


async def test_triage_asks_its_own_model_and_may_search(rig):
    search = ToolCall(id="s", name="tool_search", arguments={"query": "residents"})
    rig.script = [is_busy := asyncio.Event()]
    async with rig.running():
        await rig.send("long")
        await is_busy.wait()
        await rig.ask("quick", ChatMessage(role="assistant", tool_calls=[search]))
    assert [request.role for request in rig.requests] == ["main", "triage", "triage"]
    assert "resident_list" in rig.requests[-1].messages[-1].text
    assert "resident_destroy" not in repr(rig.requests[-1])


async def test_a_summary_is_asked_of_the_distilling_model(rig):
    async with rig.running():
        await rig.bus.call(messages.CREATE_RESIDENT, messages.NewResident("clerk", "", None))
        for name in "ab":
            await rig.bus.call(messages.SUBMIT, Submission(id=name, text=name, resident="clerk"))
            await rig.outcome(name)
        await rig.bus.call(messages.COMPRESS_RESIDENT, "clerk")
    assert [request.role for request in rig.requests] == ["main", "main", "distil"]


async def test_kept_output_is_bounded_in_number_and_age(rig):
    def task_of(user):
        return Frame(Input(id="", text="", level=0, sender=Sender(user), accepted_at=0, fingerprint=""), "")

    async def is_kept(user, name):
        [result] = await asyncio.gather(rig.core.memories.outputs.get(task_of(user), name), return_exceptions=True)
        return not isinstance(result, Exception)

    async with rig.running():
        for user, number in [("quiet", 0), *(("busy", n) for n in range(output_store.CONVERSATION_LIMIT + 1))]:
            rig.now += 1
            rig.core.memories.outputs.put(task_of(user), str(number), b"text", "own")
        await rig.core.journal.fence()
        assert [await is_kept("quiet", "0"), await is_kept("busy", "0"), await is_kept("busy", "1")] == [1, 0, 1]
        rig.now += output_store.LIFETIME_S
        rig.core.memories.outputs.sweep()
        assert not await is_kept("quiet", "0")
