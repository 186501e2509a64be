"""The agent as a model, through OpenAI's own client."""

import json
import socket
import threading

import openai
import pytest

from tests.support.model import Refusal, delta, say
from tests.support.processes import until
from tests.support.wakeful import TOKEN, unique

WAYS = ["embedded"]


@pytest.fixture
def client(wakeful):
    with openai.OpenAI(base_url=f"{wakeful.url}/v1", api_key=TOKEN) as client:
        yield client


def create(client, text, **options):
    options = {"model": "wakeful", "messages": [{"role": "user", "content": text}]} | options
    return client.chat.completions.create(**options)


def test_the_conversation_is_the_clients_and_is_not_kept(wakeful, client, model):
    user = unique("client")
    wakeful.remember({"text": "The boiler code is maple-heron."}, user=user)
    wakeful.ask("said elsewhere", user=user)
    messages = [
        {"role": "system", "content": "Talk like a sailor."},
        {"role": "user", "content": [{"type": "text", "text": "ahoy"}]},
        {"role": "assistant", "content": "ahoy yourself"},
        {"role": "user", "content": "boiler code?"},
    ]
    assert (
        create(client, "", messages=messages, user=user, temperature=0).choices[0].message.content == "re: boiler code?"
    )
    [request] = model.seen("boiler code?")
    assert request.transcript == [("user", "ahoy"), ("assistant", "ahoy yourself"), ("user", "boiler code?")]
    assert request.body["messages"][0]["content"].endswith("Talk like a sailor.")
    assert "maple-heron" in request.body["messages"][-1]["content"]
    wakeful.ask("later", user=user)
    assert [text for _, text in model.seen("later")[0].transcript] == ["said elsewhere", "re: said elsewhere", "later"]


def test_streaming_and_listing(client):
    chunks = list(create(client, "hello", stream=True))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "re: hello"
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert [each.id for each in client.models.list()] == ["wakeful"]
    assert client.models.retrieve("wakeful").id == "wakeful"
    with pytest.raises(openai.NotFoundError, match="Ask for 'wakeful'"):
        client.models.retrieve("some/other")


def test_the_idempotency_key_is_the_message_id(wakeful, client, model):
    key = unique("key")
    for _ in range(2):
        create(client, "once", extra_headers={"Idempotency-Key": key})
    assert (len(model.requests), wakeful.message(key)["reply"]) == (1, "re: once")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": [{"type": "function", "function": {"name": "x"}}], "tool_choice": "required"}, "400.*tool_choice"),
        ({"user": ""}, "400.*user: .*client token"),
        ({"user": {"id": 7}}, "400.*user: .*client token"),
        ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "400.*input_audio"),
        ({"model": "other"}, "404.*no model"),
        ({"messages": [{"role": "assistant", "content": "x"}]}, "400.*last message"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "400.*image_url"),
    ],
)
def test_what_is_not_supported_is_named(client, options, cause):
    with pytest.raises(openai.APIStatusError, match=cause):
        create(client, "x", **options)


@pytest.mark.parametrize("stream", [False, True])
def test_a_failure_is_an_error_that_the_client_does_not_retry(client, model, stream):
    with pytest.raises(openai.APIError, match="OPENAI_API_KEY"):
        list(create(client, model.on("x", Refusal(401)), stream=stream))
    assert len(model.requests) == 1


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_stops_the_task(wakeful, model, stream):
    key, text = unique("key"), model.on("endless", say(threading.Event()))
    body = json.dumps({"model": "wakeful", "stream": stream, "messages": [{"role": "user", "content": text}]})
    head = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nIdempotency-Key: {key}\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", wakeful.port)) as connection:
        connection.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        request = model.await_request(text)
    assert wakeful.message(key)["status"] == "stopped"
    until(lambda: request.cut_off_at, "the stream to close")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_a_cut_reply_has_its_true_finish_reason(wakeful, client, model, reason, stream):
    text = model.on("go on and on", [delta(content="It began"), delta(reason), "[DONE]"])
    reply = create(client, text, stream=stream)
    assert (list(reply)[-1] if stream else reply).choices[0].finish_reason == reason
    assert wakeful.ask(text)["cut_off"] == reason
    assert create(client, text).choices[0].message.content == "It began"


def test_a_conversation_that_ends_with_a_reply_is_continued(client, model):
    create(client, "", messages=[{"role": "user", "content": "a tale"}, {"role": "assistant", "content": "Once upon"}])
    *history, (_, asked) = model.requests[0].transcript
    assert history == [("user", "a tale"), ("assistant", "Once upon")]
    assert asked.startswith("Continue your last reply")


def test_a_clients_tools_and_their_results_are_left_out(client, model):
    """Home Assistant and Open WebUI both send tools unasked, and the first cannot be set up if they are refused."""
    light = {"name": "HassTurnOn", "arguments": "{}"}
    messages = [
        {"role": "system", "content": "You run a house."},
        {"role": "user", "content": "light on"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function", "function": light}]},
        {"role": "tool", "tool_call_id": "1", "content": "{}"},
        {"role": "assistant", "content": "It is on."},
        {"role": "user", "content": "thanks"},
    ]
    for tools in ([{"type": "function", "function": {"name": "HassTurnOn"}}], []):
        assert create(client, "", messages=messages, tools=tools, max_tokens=3).choices[0].finish_reason == "stop"
        request = model.requests[-1]
        assert request.transcript == [("user", "light on"), ("assistant", "It is on."), ("user", "thanks")]
        assert "HassTurnOn" not in json.dumps(request.body)
        assert request.body["messages"][0]["content"].endswith("You run a house.")
        assert ("tools that you cannot call" in request.body["messages"][0]["content"]) == bool(tools)


def test_the_model_is_told_of_a_wanted_json_shape(client, model):
    shape = {"name": "count", "schema": {"type": "object", "required": ["birds"]}}
    create(client, "count", response_format={"type": "json_schema", "json_schema": shape})
    assert model.requests[0].body["messages"][0]["content"].endswith(json.dumps(shape["schema"]))
