"""The stand-ins are worth trusting: the official clients can talk to them, and they refuse what the vendors do."""

import aiohttp
import anthropic
import groq
import ollama
import openai
import pytest
from google import genai
from mistralai.client import Mistral

from tests.gateway.adapters.chat import WEATHER
from tests.gateway.adapters.vendors.server import KEY, Say

HELLO = {"role": "user", "content": "你好"}
REQUEST = {"messages": [HELLO], "tools": [{"type": "function", "function": {"name": "weather", "parameters": WEATHER}}]}


async def through_openai(vendor, make=openai.AsyncOpenAI):
    async with make(api_key=KEY, base_url=vendor.url) as client:
        stream = await client.chat.completions.create(model=vendor.model, stream=True, **REQUEST)
        return [choice.delta.content async for chunk in stream for choice in chunk.choices]


async def through_responses(vendor):
    tools = [{"type": "function", "name": "weather", "parameters": WEATHER, "strict": False}]
    async with openai.AsyncOpenAI(api_key=KEY, base_url=vendor.url) as client:
        stream = await client.responses.create(model=vendor.model, input=[HELLO], tools=tools, store=False, stream=True)
        return [event.delta async for event in stream if event.type == "response.output_text.delta"]


async def through_groq(vendor):
    return await through_openai(vendor, groq.AsyncGroq)


async def through_anthropic(vendor):
    tools = [{"name": "weather", "input_schema": WEATHER}]
    async with (
        anthropic.AsyncAnthropic(api_key=KEY, base_url=vendor.url) as client,
        client.messages.stream(model=vendor.model, max_tokens=99, messages=[HELLO], tools=tools) as stream,
    ):
        return [text async for text in stream.text_stream]


async def through_gemini(vendor):
    config = {"tools": [{"function_declarations": [{"name": "weather", "parameters": WEATHER}]}]}
    async with genai.Client(api_key=KEY, vertexai=False, http_options={"base_url": vendor.url}).aio as client:
        stream = await client.models.generate_content_stream(model=vendor.model, contents="你好", config=config)
        return [part.text async for chunk in stream for part in chunk.parts if not part.thought]


async def through_mistral(vendor):
    async with Mistral(api_key=KEY, server_url=vendor.url) as client:
        stream = await client.chat.stream_async(model=vendor.model, **REQUEST)
        contents = [event.data.choices[0].delta.content async for event in stream]
        return [content for content in contents if isinstance(content, str)]


async def through_ollama(vendor):
    async with ollama.AsyncClient(vendor.url, headers={"Authorization": f"Bearer {KEY}"}) as client:
        return [line.message.content async for line in await client.chat(vendor.model, stream=True, **REQUEST)]


CLIENTS = {
    "anthropic": through_anthropic,
    "gemini": through_gemini,
    "groq": through_groq,
    "mistral": through_mistral,
    "ollama": through_ollama,
    "responses": through_responses,
}


@pytest.mark.filterwarnings("ignore:Inheritance class AiohttpClientSession")  # inside Google's client
async def test_the_official_client_is_understood_and_understands(serve, name, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    vendor = await serve(name)
    vendor.script = [Say("你好，世界 🌍", [("weather", {"city": "北京"})], "Hm.")]
    texts = await CLIENTS.get(name, through_openai)(vendor)
    assert "".join(filter(None, texts)) == "你好，世界 🌍"
    assert [(heard.conversation, list(heard.tools)) for heard in vendor.heard] == [([("user", "你好")], ["weather"])]


def chat_with(*messages, **fields):
    return {"stream": True, "messages": [HELLO, *messages], **fields}


def messages_with(*blocks):
    return chat_with({"role": "assistant", "content": list(blocks)}, HELLO, max_tokens=99)


def contents_with(part):
    turns = [
        ("user", {"text": "Hi"}),
        ("model", part),
        ("user", {"functionResponse": {"name": "f", "response": HELLO}}),
    ]
    return {"contents": [{"role": role, "parts": [each]} for role, each in turns]}


FUNCTION = {"name": "f", "arguments": "{}"}
CALLED = {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": FUNCTION}]}
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "ok"}
MARKED = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}
CLOSED = {"name": "f", "parameters": WEATHER | {"additionalProperties": False}}
REFUSALS = [
    ("openai", chat_with(CALLED, HELLO), "have no response"),
    ("openai", chat_with(RESULT), "preceding call"),
    ("openai", chat_with({"role": "assistant", "content": ""}, HELLO), "needs content"),
    ("openai", chat_with({"role": "user", "content": [{"type": "text"}]}), "Field required"),
    ("groq", chat_with(CALLED | {"reasoning_content": ""}, RESULT), "Extra inputs"),
    ("mistral", chat_with(stream_options={"include_usage": True}), "Extra inputs"),
    ("mistral", chat_with(CALLED, RESULT), "call_1 is not valid"),
    ("deepseek", chat_with(CALLED, RESULT), "reasoning_content"),
    ("kimicode", chat_with(CALLED, RESULT), "reasoning_content"),
    ("anthropic", messages_with({"type": "thinking", "thinking": "", "signature": "abc"}, MARKED), "signature"),
    ("anthropic", messages_with(*[MARKED] * 5), "maximum of 4"),
    ("anthropic", messages_with({"type": "tool_use", "id": "a", "name": "f", "input": {}}), "without `tool_result`"),
    ("anthropic", messages_with({"type": "tool_use", "id": "a", "name": "f", "input": []}), "is not a"),
    ("gemini", contents_with({"functionCall": {"name": "f"}}), "missing a thought_signature"),
    ("gemini", contents_with({"functionCall": {"name": "f"}, "thoughtSignature": "abcd"}), "Corrupted"),
    ("gemini", {"contents": [], "tools": [{"functionDeclarations": [CLOSED]}]}, "Unknown name"),
    ("ollama", chat_with(CALLED, RESULT), "cannot unmarshal"),
]


@pytest.mark.parametrize(("name", "body", "words"), REFUSALS, ids=[f"{name}: {words}" for name, _, words in REFUSALS])
async def test_a_stand_in_refuses(serve, name, body, words):
    vendor = await serve(name)
    url = vendor.url.removesuffix(vendor.base_path) + vendor.routes()[0].path.format(name=vendor.model)
    headers = {"Authorization": f"Bearer {KEY}", "x-goog-api-key": KEY, "anthropic-version": "2023-06-01"}
    body = body if name == "gemini" else body | {"model": vendor.model}
    async with aiohttp.request("POST", url, params={"alt": "sse"}, json=body, headers=headers) as response:
        assert (response.status, words in await response.text()) == (400, True)
