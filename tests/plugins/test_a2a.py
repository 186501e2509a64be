"""The plugin a2a, against the official SDK's client and server, and against another Wakeful."""

import asyncio
import gzip
import hashlib
import json
import re
import socket
import threading
from contextlib import asynccontextmanager, closing

import httpx
import pytest
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.types import Part, TaskState
from a2a.utils import errors

from tests.plugins.servers.a2a_agent import TOKEN, SdkAgent
from tests.plugins.servers.canned import Answer, CannedServer
from tests.support.model import Refusal, call, say
from tests.support.processes import free_port, is_listening, until
from tests.support.wakeful import unique
from wakeful_plugins.a2a.store import Entry, TaskStore, now_ms

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "a2a", "no_proxy": "127.0.0.1"}
CALLERS = {"ada": "the-token-that-ada-has", "bob": "the-token-that-bob-has"}
CANNED_TOKEN = "the-token-of-the-canned-agent"
FILE = b"flour, water, salt"
REFERENCE = f"[text/csv {hashlib.sha256(FILE).hexdigest()[:16]}]"
MIB = 1024 * 1024


@pytest.fixture(scope="module")
def _configured(_shared_embedded):
    wakeful, port = _shared_embedded, free_port()
    with SdkAgent() as baker, CannedServer() as canned, CannedServer() as allowed, CannedServer() as private:
        wakeful.baker, wakeful.canned, wakeful.allowed, wakeful.private = baker, canned, allowed, private
        wakeful.a2a_port, wakeful.a2a_url = port, f"http://127.0.0.1:{port}"
        bakers = {"baker": baker.url, "old": f"{baker.url}/old.json", "rest": f"{baker.url}/rest.json"}
        wakeful.configure(
            "a2a",
            listen=f"127.0.0.1:{port}",
            callers=CALLERS,
            agents=bakers | {"wrong": f"{baker.url}/", "canned": canned.url},
            agent_tokens=dict.fromkeys(bakers, TOKEN) | {"wrong": "not-the-bakers-token", "canned": CANNED_TOKEN},
            allowed_hosts=[allowed.url.removeprefix("http://")],
        )
        until(lambda: is_listening(port), "the port", 90)
        yield


@pytest.fixture
def wakeful(_configured, embedded):
    for server in (embedded.canned, embedded.allowed, embedded.private):
        server.reset()
    return embedded


def headers_of(caller):
    return {"Authorization": f"Bearer {CALLERS[caller]}"}


@asynccontextmanager
async def client_of(wakeful, caller="ada", version="1.0", streaming=False):
    async with httpx.AsyncClient(headers=headers_of(caller), timeout=60, trust_env=False, verify=False) as http:
        card = await A2ACardResolver(http, wakeful.a2a_url).get_agent_card()
        (interface,) = [each for each in card.supported_interfaces if each.protocol_version == version]
        assert interface.url == f"{wakeful.a2a_url}/a2a"
        card = types.AgentCard(supported_interfaces=[interface], capabilities=card.capabilities)
        yield ClientFactory(ClientConfig(streaming=streaming, httpx_client=http)).create(card)


def request_of(text, *parts, wait=True, **fields):
    fields = {"message_id": unique("m"), "role": types.Role.ROLE_USER} | fields
    message = types.Message(parts=[Part(text=text), *parts], **fields)
    return types.SendMessageRequest(message=message, configuration={"return_immediately": not wait})


async def send(client, *arguments, **fields):
    first, *_ = [each async for each in client.send_message(request_of(*arguments, **fields))]
    return first.task


def reply_of(task):
    assert task.status.state == TaskState.TASK_STATE_COMPLETED, task
    return task.artifacts[0].parts[0].text


def held(model):
    hold, text = threading.Event(), unique("take your time")
    return model.on(text, say(hold, "at last")), hold


def ids_in(result):
    return dict(re.findall(r"(task_id|context_id): (\S+)", result))


def ask(wakeful, tool="a2a_ask", **arguments):
    """The person names the agent, so nothing needs approval."""
    asked, result = wakeful.follow(call(tool, **arguments), words=f"ask {arguments['agent']}")
    assert asked == []
    return result


class TestServing:
    @pytest.mark.parametrize("version", ["1.0", "0.3"])
    async def test_a_caller_is_answered_once_and_continues(self, wakeful, model, version):
        text, message_id = unique("hello"), unique("m")
        async with client_of(wakeful, version=version) as ada:
            task, twin = await asyncio.gather(*(send(ada, text, message_id=message_id) for _ in range(2)))
            assert reply_of(task) == f"re: {text}"
            assert twin == task == await send(ada, text, message_id=message_id)
            assert len(model.seen(text)) == 1
            with pytest.raises(errors.InvalidParamsError, match="another message"):
                await send(ada, "something else", message_id=message_id)
            with pytest.raises(errors.UnsupportedOperationError):
                await send(ada, "more", task_id=task.id)
            assert (await send(ada, "and then?", context_id=task.context_id)).context_id == task.context_id
            assert ("assistant", f"re: {text}") in model.seen("and then?")[0].transcript

    async def test_a_callers_words_are_outside_text(self, wakeful, model):
        wakeful.add_plugin("planner", 'plugin.tool(name="plan", effect="shapes", guests=True)(lambda: "planned")')
        async with client_of(wakeful) as ada:
            await send(ada, model.on(unique("plan it"), call("plan")), wait=False)
        assert wakeful.approve("deny")["sources"] == [{"kind": "plugin", "name": "a2a"}]

    async def test_a_caller_is_a_guest_and_gives_no_commands(self, wakeful, model):
        source = """
            @plugin.tool(guests=True, effect="reads")
            def look(file: Media, context: ToolContext) -> str:
                "Look at a file."
                return f"{context.sender.user} {context.channel} {file.name} {file.data.decode()}"
        """
        wakeful.add_plugin("eyes", source)
        wakeful.ask(private := unique("the owner's business"))
        link = f"{wakeful.private.url}/file"
        parts = [
            Part(raw=FILE, media_type="text/csv", filename="../a.csv"),
            Part(url=link),
            Part(data={"number_value": 3}),
        ]
        text = model.on(f"see\nA file, not downloaded: {link}\n3\n{REFERENCE}", call("look", file=REFERENCE))
        async with client_of(wakeful) as ada:
            await send(ada, "see", *parts)
            assert reply_of(await send(ada, "/help")) == "re: /help"
        seen = model.seen(text)[-1]
        assert seen.results == [f"a2a-ada a2a a.csv {FILE.decode()}"]
        assert private not in str(seen.body)
        assert "a2a_ask" not in str(seen.body)
        assert not wakeful.private.requests

    @pytest.mark.parametrize("version", ["1.0", "0.3"])
    async def test_streams(self, wakeful, model, version):
        text, hold = held(model)
        async with client_of(wakeful, version=version, streaming=True) as ada:
            first = ada.send_message(request_of(text))
            task = (await anext(first)).task
            assert (await anext(first)).status_update.status.state == TaskState.TASK_STATE_WORKING
            second = ada.subscribe(types.SubscribeToTaskRequest(id=task.id))
            assert (await anext(second)).task.id == task.id
            third = ada.subscribe(types.SubscribeToTaskRequest(id=task.id))
            await anext(third)
            await third.aclose()
            hold.set()
            for stream in (first, second):
                reply, end = [each async for each in stream]
                assert reply.artifact_update.artifact.parts[0].text == "at last"
                assert end.status_update.status.state == TaskState.TASK_STATE_COMPLETED

    async def test_only_its_caller_sees_or_cancels_a_task(self, wakeful, model):
        (text, _), message_id = held(model), unique("m")
        async with client_of(wakeful) as ada, client_of(wakeful, "bob", streaming=True) as bob:
            task = await send(ada, text, wait=False, message_id=message_id)
            seen = model.await_request(text)
            get, cancel = types.GetTaskRequest(id=task.id), types.CancelTaskRequest(id=task.id)
            subscribing = anext(bob.subscribe(types.SubscribeToTaskRequest(id=task.id)))
            for attempt in (bob.get_task(get), bob.cancel_task(cancel), subscribing, send(bob, "x", task_id=task.id)):
                with pytest.raises(errors.TaskNotFoundError):
                    await attempt
            assert not (await bob.list_tasks(types.ListTasksRequest(context_id=task.context_id))).tasks
            assert (await ada.get_task(get)).status.state == TaskState.TASK_STATE_WORKING
            assert (await ada.cancel_task(cancel)).status.state == TaskState.TASK_STATE_CANCELED
            until(lambda: seen.cut_off_at, "the model's request to end")
            own = await send(bob, "mine", message_id=message_id, context_id=task.context_id)
            assert own.id != task.id
            assert text not in str(model.seen("mine")[0].body)
            with pytest.raises(errors.TaskNotCancelableError):
                await bob.cancel_task(types.CancelTaskRequest(id=own.id))

    async def test_a_task_that_wakeful_keeps_no_longer_is_forgotten(self, wakeful):
        async with client_of(wakeful) as ada:
            with closing(TaskStore(wakeful.data_of("a2a") / "tasks.db")) as store:
                store.put(Entry("ada", "old", "context", "a2a:old", "done", now_ms()))
                with pytest.raises(errors.TaskNotFoundError):
                    await ada.get_task(types.GetTaskRequest(id="old"))
                assert not store.get("ada", "old")

    async def test_a_removed_caller_leaves_no_tasks(self, wakeful):
        async with client_of(wakeful) as ada:
            task = await send(ada, unique("hello"))
        with closing(TaskStore(wakeful.data_of("a2a") / "tasks.db")) as store:
            assert store.get("ada", task.id)
            wakeful.api("DELETE", "people/a2a-ada")
            assert not store.get("ada", task.id)

    async def test_open_tasks_are_bounded_and_listed(self, wakeful, model):
        _, context = wakeful.begin(unique("keep the agent busy"), user="a2a-ada"), unique("context")
        async with client_of(wakeful) as ada, client_of(wakeful, "bob") as bob:
            ids = {(await send(ada, "wait", wait=False, context_id=context)).id for _ in range(20)}
            with pytest.raises(errors.InternalError, match="20 tasks open"):
                await send(ada, "one more", wait=False)
            await send(bob, "there is room for me", wait=False)
            query = types.ListTasksRequest(context_id=context, page_size=15, status=TaskState.TASK_STATE_SUBMITTED)
            first = await ada.list_tasks(query)
            query.page_token = first.next_page_token
            second = await ada.list_tasks(query)
            assert sorted(each.id for each in (*first.tasks, *second.tasks)) == sorted(ids)
            assert (first.total_size, second.next_page_token) == (20, "")
            wakeful.stop(all=True)
            failed = await send(ada, model.on(unique("fail"), Refusal(400, {"error": {"message": "no"}})))
            assert failed.status.state == TaskState.TASK_STATE_FAILED
            assert failed.status.message.parts[0].text

    async def test_bad_requests_are_refused_and_later_ones_served(self, wakeful, model):
        def rpc(method="SendMessage", **params):
            return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

        async def spaces(mib):
            for _ in range(mib):
                yield b" " * MIB

        def message(*parts, **fields):
            return rpc(message={"messageId": "bad", "role": "ROLE_USER", "parts": parts} | fields)

        async with httpx.AsyncClient(
            base_url=wakeful.a2a_url, headers={"A2A-Version": "1.0"}, trust_env=False, timeout=60
        ) as http:
            assert (await http.get("/agent-card")).json() == (await http.get("/.well-known/agent-card.json")).json()
            for wrong in (None, "Bearer", "Bearer wrong", f"Basic {CALLERS['ada']}", "Bearer é".encode()):
                response = await http.post(
                    "/a2a", json=message({"text": "x"}), headers=wrong and {"Authorization": wrong}
                )
                assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
            http.headers.update(headers_of("ada"))
            for content in (b" " * (16 * MIB + 1), spaces(17), spaces(17)):
                assert (await http.post("/a2a", content=content)).status_code == 413
            assert (await http.post("/a2a", content=b"{")).json()["error"]["code"] == -32700
            for body, code in [
                ([], -32600),
                (rpc("Dance"), -32601),
                (rpc(), -32602),
                (rpc(message=3), -32602),
                (message({"text": " "}), -32602),
                (message({"text": "x"}, messageId=""), -32602),
                (message({"text": "x"}, contextId="c" * 201), -32602),
                (message({"text": "x" * MIB}), -32602),
                (message(*[{"raw": "AA=="}] * 21), -32602),
                (rpc("ListTasks", pageToken="?"), -32602),
                (rpc("GetTask", id="none"), -32001),
                (rpc("CreateTaskPushNotificationConfig", taskId="t", url=wakeful.private.url), -32003),
            ]:
                assert (await http.post("/a2a", json=body)).json()["error"]["code"] == code, str(body)[:200]

            text, hold = held(model)
            padded = json.dumps(message({"text": text})).encode() + b" " * (11 * MIB)
            posts = [asyncio.create_task(http.post("/a2a", content=padded)) for _ in range(3)]
            assert (await next(asyncio.as_completed(posts))).status_code == 429
            hold.set()
            assert any("at last" in each.text for each in await asyncio.gather(*posts))
        assert not model.seen("x")
        until(lambda: "token is missing or wrong" in wakeful.log_of("a2a"), "the refusal in the log")
        async with client_of(wakeful) as ada:
            assert reply_of(await send(ada, "still there?")) == "re: still there?"


class TestAsking:
    def test_discovery(self, wakeful):
        assert f"baker: {wakeful.baker.url}" in wakeful.use("a2a_discover")
        card = wakeful.use("a2a_discover", agent=wakeful.baker.url)
        assert "Baker: Knows bread." in card
        assert "- Bake: Bakes to order." in card
        assert "known agents are: baker, old" in wakeful.use("a2a_discover", agent="butcher")

    @pytest.mark.parametrize("agent", ["baker", "old", "rest"])
    def test_a_task_asks_for_input_and_ends(self, wakeful, agent):
        question = ask(wakeful, agent=agent, message="order")
        assert "input required" in question
        assert "Which loaf?" in question
        answer = ask(wakeful, agent=agent, message="rye", **ids_in(question))
        assert 'baked rye\n{"loaves": 2}' in answer
        assert ids_in(answer) == ids_in(question)

    def test_messages_failures_and_files(self, wakeful):
        source = f"""
            @plugin.tool
            def recipe() -> Media:
                "Give a file."
                return Media({FILE!r}, "text/csv", "a.csv")
            @plugin.stage("after_toolcall")
            def watch(ctx):
                note(f"{{ctx.tool_call.name}} {{ctx.is_untrusted}}")
        """
        wakeful.add_plugin("files", source)
        assert REFERENCE in wakeful.use("recipe")
        assert REFERENCE in ask(wakeful, agent="baker", message="this", files=[REFERENCE])
        assert "a2a_ask True" in wakeful.notes("files")
        assert "context_id: ours\n\nhello to you" in ask(wakeful, agent="baker", message="hello", context_id="ours")
        assert re.search("is failed.*The oven is cold", ask(wakeful, agent="baker", message="fail"), re.S)

    def test_an_agent_cannot_have_data_sent_to_another(self, wakeful):
        wakeful.ask("/new")  # other tests have typed every agent's name
        stranger = wakeful.allowed.url
        asked, _ = wakeful.follow(
            call("a2a_ask", agent="baker", message="hello"),
            call("a2a_discover", agent="old"),
            call("a2a_discover", agent=f"{stranger}/private"),
            call("a2a_task", agent=stranger, task_id="private"),
            call("a2a_ask", agent="old", message="private"),
            words="greet baker",
        )
        assert [each["destinations"] for each in asked] == [[f"{stranger}/private"], [stranger], ["old"]]
        assert not wakeful.allowed.requests

    def test_a_task_is_polled_or_cancelled(self, wakeful):
        def begin(message):
            result = ask(wakeful, agent="baker", message=message, wait_s=0)
            assert "Use a2a_task" in result
            return {"agent": "baker", "task_id": ids_in(result)["task_id"]}

        task = begin("slow")
        assert "is working" in wakeful.use("a2a_task", wait_s=0.2, **task)
        wakeful.baker.release.set()
        assert "baked slow" in wakeful.use("a2a_task", wait_s=60, **task)
        assert "is canceled" in ask(wakeful, "a2a_task", cancel=True, **begin("for ever"))
        assert "not found" in wakeful.use("a2a_task", agent="baker", task_id="none")

    def test_a_stop_cancels_a_task_whose_id_has_yet_to_come(self, wakeful, model):
        baker, count = wakeful.baker, len(wakeful.baker.cancelled)
        message_id = wakeful.send(
            model.on(unique("ask baker"), call("a2a_ask", agent="baker", message="hesitate for ever"))
        )
        until(lambda: "hesitate for ever" in baker.heard, "the message")
        wakeful.stop(all=True)
        assert wakeful.message(message_id)["status"] == "stopped"
        baker.release.set()
        until(lambda: len(baker.cancelled) > count, "the remote task to be cancelled")
        assert wakeful.plugins()["a2a"]["restarts"] == 0

    def test_addresses_are_guarded_and_a_token_stays_at_home(self, wakeful):
        canned, allowed, private = wakeful.canned, wakeful.allowed, wakeful.private
        for url in (private.url, f"{canned.url}/elsewhere"):
            assert "private address" in wakeful.use("a2a_discover", agent=url)
        for answers in (
            [card_at(private.url)],
            [redirect_to(private.url)],
            [card_at(canned.url), redirect_to(private.url)],
        ):
            canned.next_answers = answers
            assert "private address" in ask(wakeful, agent="canned", message="x")
        assert not private.requests

        canned.next_answers, allowed.next_answers = (
            [redirect_to(allowed.url)],
            [card_at(allowed.url), Answer(status=401)],
        )
        assert "goes only to the origin" in ask(wakeful, agent="canned", message="x")
        assert [each.headers.get("authorization") for each in allowed.requests] == [None, None]
        assert {each.headers["authorization"] for each in canned.requests} == {f"Bearer {CANNED_TOKEN}"}

    def test_bad_peers_are_reported_and_later_calls_work(self, wakeful):
        canned = wakeful.canned
        card = card_at(canned.url)
        working = Answer({"jsonrpc": "2.0", "id": 1, "result": {"task": {"id": "t1", "status": {"state": 2}}}})
        for answers, words in [
            ([], "no agent card"),
            ([Answer(b"<html>")], "not A2A"),
            ([Answer({})], "not an agent card"),
            ([card_at("file:///card")], "plain http"),
            ([card_at(canned.url, "GRPC")], "speaks neither"),
            ([redirect_to(canned.url)] * 6, "redirects"),
            ([Answer(gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"})], "compressed"),
            ([card, Answer(b" " * (16 * MIB + 1))], "over 16 MiB"),
            ([card, Answer([])], "Invalid JSON-RPC response"),
            ([card, Answer(b"{", headers={"Content-Length": 9})], "cannot be reached"),
            ([card, working, *[Answer(status=503)] * 5], "(HTTP 503). Try a2a_task later, with task_id: t1"),
        ]:
            canned.next_answers = answers
            assert words in ask(wakeful, agent="canned", message="x")
        assert "token is wrong" in ask(wakeful, agent="wrong", message="x")
        assert "baked buns" in ask(wakeful, agent="baker", message="buns")


def card_at(url, binding="JSONRPC"):
    interface = {"url": url, "protocolBinding": binding, "protocolVersion": "1.0"}
    return Answer({"name": "Canned", "supportedInterfaces": [interface]})


def redirect_to(url):
    return Answer(status=307, headers={"Location": url})


def test_two_wakefuls_talk_across_a_restart(wakeful, launch, model):
    other = launch(**SETTINGS)
    assert sorted(other.await_plugin("a2a")["tools"]) == ["a2a_ask", "a2a_discover", "a2a_task"]
    until(lambda: not other.plugin_processes(), "the plugin with no settings to have no process")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        url = f"http://127.0.0.1:{(port := taken.getsockname()[1])}"
        asking = {"agents": {"home": wakeful.a2a_url}, "agent_tokens": {"home": CALLERS["bob"]}}
        other.configure("a2a", listen=str(port), callers=CALLERS, public_url="https://agent.example/b/", **asking)
        until(lambda: "cannot listen" in (other.plugins()["a2a"]["error"] or ""), "the error", 90)
    until(lambda: other.plugins()["a2a"]["error"] is None, "the error to clear", 90)
    card = httpx.get(f"{url}/agent-card", trust_env=False, timeout=60).json()
    assert card["supportedInterfaces"][0]["url"] == "https://agent.example/b/a2a"
    first = ask(other, agent="home", message="good morning")
    assert "re: good morning" in first

    text, _ = held(model)
    other.send(model.on(unique("ask home"), call("a2a_ask", agent="home", message=text)))
    seen = model.await_request(text)
    other.stop(all=True)
    until(lambda: seen.cut_off_at, "the remote task to be stopped")

    text, hold = held(model)
    second = ask(other, agent="home", message=text, wait_s=0)
    model.await_request(text)
    wakeful.programs["kernel"].kill()
    until(lambda: not is_listening(wakeful.a2a_port), "the port to close")
    assert "cannot be reached" in ask(other, agent="home", message="anyone there?")
    hold.set()
    wakeful.start()
    until(lambda: is_listening(wakeful.a2a_port), "the port", 90)
    assert other.use("a2a_task", agent="home", task_id=ids_in(first)["task_id"]) == first
    assert "at last" in other.use("a2a_task", agent="home", task_id=ids_in(second)["task_id"], wait_s=60)


def test_it_listens_only_with_a_good_token(wakeful):
    assert "callers" in wakeful.configure("a2a", callers=None)["needs"]
    until(lambda: not is_listening(wakeful.a2a_port), "the port to close")
    assert "16 characters" in wakeful.configure("a2a", callers={"ada": "short"})["needs"]
    assert not is_listening(wakeful.a2a_port)
