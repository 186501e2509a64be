"""The agent as a model, through OpenAI's own client."""

import json
import socket
import threading

import openai
import pytest

from tests.support.model import Refusal, say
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


def test_the_idempotency_key_is_the_message_id(wakeful, client, model):
    key = unique("key")
    for _ in range(2):
        create(client, "once", extra_headers={"Idempotency-Key": key})
    assert (len(model.requests), wakeful.message(key)["reply"]) == (1, "re: once")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": [{"type": "function", "function": {"name": "x"}}]}, "400.*tools are not supported"),
        ({"model": "gpt-5"}, "404.*no model"),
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
