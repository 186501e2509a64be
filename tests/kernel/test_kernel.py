"""The kernel's own assembly on a real store, in this process, where what it holds on to can be seen."""

import asyncio
import gc
import time
import uuid
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.errors import NotFoundError, UnauthorizedError
from wakeful_common.settings import Settings
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_common.vault import Vault
from wakeful_kernel.assembly import assemble
from wakeful_kernel.conversation import context
from wakeful_kernel.state.exchange import Exchange
from wakeful_kernel.state.frame import Frame
from wakeful_sdk import ChatMessage, Sender, ToolCall


class Kernel:
    """Its model gives the `answers`, and then "ok". Its memory takes everything and recalls nothing."""

    def __init__(self):
        self.bus, self.answers, self.request = Bus(InProcessTransport()), [], None
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    async def ask(self, text, user=None):
        submission = messages.Submission(id=uuid.uuid4().hex, text=text, sender=Sender(user))
        await self.bus.call(messages.SUBMIT, submission)
        return await self.bus.call(messages.GET_MESSAGE, messages.MessageQuery(submission.id, wait_s=10))

    async def complete(self, request, _):
        self.request = request
        await self.may_answer.wait()
        answer = self.answers.pop(0) if self.answers else ChatMessage(role="assistant", text="ok")
        return messages.ModelReply(answer, messages.Usage())


@asynccontextmanager
async def running_kernel(home):
    kernel, settings = Kernel(), Settings(home=home, window_tokens=2000)
    bus, vault = kernel.bus, Vault(lambda: "a key")

    @asynccontextmanager
    async def no_plugins(core):
        kernel.conversations = core.memories.conversations
        yield None

    async with AsyncExitStack() as stack:
        store = kernel.store = await stack.enter_async_context(open_sqlite_store(home))
        for part in (
            bus.serve_stream(messages.COMPLETE, kernel.complete),
            bus.serve(messages.RECALL, lambda _: asyncio.sleep(0, [])),
            bus.serve(messages.RESERVE_STAMPS, lambda _: asyncio.sleep(0, messages.Stamps(1, 10**9))),
            bus.serve(messages.STORE_DOCUMENTS, lambda _: asyncio.sleep(0, messages.Empty())),
            bus.serve(messages.LIST_DOCUMENTS, lambda _: asyncio.sleep(0, messages.Page([], None))),
            assemble(settings, bus, store, vault, no_plugins, time.time, lambda: uuid.uuid4().hex),
        ):
            await stack.enter_async_context(part)
        yield kernel


@pytest.fixture
async def kernel(tmp_path):
    async with running_kernel(tmp_path) as kernel:
        yield kernel


def a_call():
    return ChatMessage(role="assistant", tool_calls=[ToolCall(id="1", name="cancel_task", arguments={"id": "x"})])


def count_of(kind):
    return sum(type(each) is kind for each in gc.get_objects())


async def test_a_finished_task_is_freed_without_the_collector(kernel):
    """Its frame may hold megabytes, and a serving process seldom collects."""
    gc.disable()
    try:
        before = count_of(Frame)
        for _ in range(3):
            kernel.answers = [a_call()]
            await kernel.ask("hello")
        await kernel.ask("/status")
        assert count_of(Frame) == before
    finally:
        gc.enable()


async def test_a_refused_message_is_freed_without_the_collector(kernel):
    gc.disable()
    try:
        before = count_of(messages.Submission)
        for _ in range(5):
            with pytest.raises(NotFoundError):
                await kernel.bus.call(messages.SUBMIT, messages.Submission(id="1", text="hello", resident="nobody"))
        await kernel.ask("hello")
        assert count_of(messages.Submission) <= before + 1
    finally:
        gc.enable()


async def test_idle_conversations_are_unloaded_and_come_back_whole(kernel, monkeypatch):
    monkeypatch.setattr(context, "LOADED_LIMIT", 2)
    before = count_of(context.Context)
    for user in "abcdea":
        await kernel.ask(f"from {user}", user)
    assert [each.text for each in kernel.request.messages[:-1]] == ["from a", "ok"]
    assert count_of(context.Context) - before <= 2


async def test_history_shows_no_tool_result_in_place_of_a_blank_reply(kernel):
    kernel.answers = [a_call(), ChatMessage(role="assistant", text=" ")]
    await kernel.ask("hello", "guest")
    assert [
        each.reply for each in (await kernel.bus.call(messages.HISTORY, messages.HistoryQuery(Sender("guest")))).entries
    ] == [" "]


async def test_an_input_outside_a_group_is_remembered_whole(kernel):
    await kernel.ask("None: that is how many came.")
    page = await kernel.bus.call(messages.LIST_MEMORIES, messages.Listing("owner", None, 10))
    assert page.documents[0].text == "None: that is how many came."


async def test_of_two_sign_ins_issued_at_once_only_the_later_holds(kernel):
    await kernel.bus.call(messages.ISSUE_SIGN_IN, kid := messages.Access("kid"))
    tokens = await asyncio.gather(*(kernel.bus.call(messages.ISSUE_SIGN_IN, kid) for _ in range(2)))
    with pytest.raises(UnauthorizedError):
        await kernel.bus.call(messages.SIGN_IN_HOLDER, tokens[0])
    assert await kernel.bus.call(messages.SIGN_IN_HOLDER, tokens[1]) == kid


async def test_an_open_interrupt_command_is_shown_and_outlives_a_restart(tmp_path):
    async with running_kernel(tmp_path) as kernel:
        kernel.may_answer.clear()
        await kernel.bus.call(messages.SUBMIT, messages.Submission(id="1", text="/interrupt hello"))
    async with running_kernel(tmp_path) as kernel:
        kernel.may_answer.clear()
        assert (await kernel.bus.call(messages.SCHEDULER, messages.Empty())).agents[0].running.level == 1
        kernel.may_answer.set()
        assert (await kernel.bus.call(messages.GET_MESSAGE, messages.MessageQuery("1", wait_s=10))).reply == "ok"


async def test_a_conversation_in_use_is_not_unloaded(kernel, monkeypatch):
    """Or two copies of it would each miss the other's changes."""
    monkeypatch.setattr(context, "LOADED_LIMIT", 1)
    await kernel.ask("first", "a")
    held = await kernel.conversations.get("person:a")
    for user in "bca":
        await kernel.ask("second", user)
    assert await kernel.conversations.get("person:a") is held
    assert [each.text for each in held.history(Sender())] == ["first", "ok", "second", "ok"]


async def test_an_exchange_that_is_added_during_a_load_is_in_it(kernel, monkeypatch):
    scan, late = kernel.store.scan, ["second"]

    def add(text):
        kernel.conversations.add("owner", Exchange(text, 0, [ChatMessage(role="user", text=text)]))

    async def overtaken_scan(table, **options):
        rows = await scan(table, **options)
        if table == "context:owner" and late:
            add(late.pop())
        return rows

    monkeypatch.setattr(kernel.store, "scan", overtaken_scan)
    add("first")
    one, other = await asyncio.gather(*(kernel.conversations.get("owner") for _ in range(2)))
    assert one is other
    assert [row.exchange.message_id for row in one.staying] == ["first", "second"]
