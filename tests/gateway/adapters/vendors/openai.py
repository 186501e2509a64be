"""OpenAI's chat completions."""

import base64
import json
import re

from aiohttp import web
from openai.types import Model
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from tests.gateway.adapters.vendors import typed
from tests.gateway.adapters.vendors.server import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    THOUGHT_TOKENS,
    WINDOW_TOKENS,
    Heard,
    RefusalError,
    Vendor,
    pieces,
)

TOTALS = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}
USAGE = TOTALS | {
    "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
    "completion_tokens_details": {"reasoning_tokens": THOUGHT_TOKENS},
}


def without(mapping, names):
    return {name: value for name, value in mapping.items() if name not in names}


class OpenAI(Vendor):
    name, model, other_model = "openai", "gpt-5.5", "gpt-5.4"
    public_url, base_path, api_path = "https://api.openai.com/v1", "/v1", "/v1"
    request_type, chunk_type = CompletionCreateParamsStreaming, ChatCompletionChunk
    untyped_fields = untyped_message_fields = ()  # documented by the vendor, but not in `request_type`
    id_pattern = r".{1,40}"
    thought_field = None
    listed_window = None

    def routes(self):
        return [
            web.post(f"{self.api_path}/chat/completions", self.chat),
            web.get(f"{self.api_path}/models", self.models),
        ]

    async def models(self, request):
        return web.json_response({"object": "list", "data": [self.card(self.other_model), self.card(self.model)]})

    def card(self, name):
        return typed.reply(Model, {"id": name, "object": "model", "created": 1, "owned_by": self.name})

    def window_of(self, name):
        return WINDOW_TOKENS if name == self.model else 8192

    def error(self, status, message, code=None, kind="invalid_request_error"):
        kind = "server_error" if status >= 500 else kind
        return RefusalError(status, {"error": {"message": message, "type": kind, "param": None, "code": code}})

    def spent_quota(self):
        message = "You exceeded your current quota, please check your plan and billing details."
        return self.error(429, message, "insufficient_quota", "insufficient_quota")

    def too_long(self):
        message = f"This model's maximum context length is {WINDOW_TOKENS} tokens. However, you requested 40000 tokens."
        return self.error(400, message, "context_length_exceeded")

    def hear(self, body, request):
        messages = [without(message, self.untyped_message_fields) for message in body.get("messages", [])]
        faults = typed.faults(self.request_type, without(body, self.untyped_fields) | {"messages": messages})
        self.require(not faults, "; ".join(faults))
        self.require(body.get("stream") is True, "Only streams are served here.")
        self.require(messages and body.get("tools") != [], "Invalid empty array.")
        heard = Heard(body, body["model"], body.get("temperature"))
        heard.effort = body.get("reasoning_effort") or body.get("thinking", {}).get("type")
        self.check_arrays(body.get("tools"))
        heard.tools = {tool["function"]["name"]: tool["function"].get("parameters") for tool in body.get("tools", [])}
        unanswered = {}
        for message in body["messages"]:
            if message["role"] == "tool":
                self.require(message["tool_call_id"] in unanswered, "A tool message must answer a preceding call.")
                heard.add("result", unanswered.pop(message["tool_call_id"]), self._read_content(message, heard))
            else:
                self.require(not unanswered, f"These tool_call_ids have no response: {list(unanswered)}")
                unanswered = self._read_turn(message, heard)
        self.require(not unanswered, f"These tool_call_ids have no response: {list(unanswered)}")
        return heard

    def check_arrays(self, schema):
        if isinstance(schema, dict):
            self.require(schema.get("type") != "array" or "items" in schema, "array schema missing items")
            schema = list(without(schema, ("const", "default", "enum")).values())
        for child in schema if isinstance(schema, list) else ():
            self.check_arrays(child)

    def _read_turn(self, message, heard):
        text, calls = self._read_content(message, heard), {}
        self.require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
        if message["role"] in ("system", "developer"):
            heard.system += text
        elif text:
            heard.add(message["role"], text)
        if message["role"] == "assistant":
            self.require(text or message.get("tool_calls"), "An assistant message needs content or tool_calls.")
        if thought := message.get(self.thought_field):
            heard.thoughts.append(thought)
        for call in message.get("tool_calls") or []:
            self.require(re.fullmatch(self.id_pattern, call["id"]), f"Tool call id {call['id']} is not valid.")
            self.require(call["id"] not in calls, f"Duplicate tool call id {call['id']}.")
            arguments = call["function"]["arguments"]
            calls[call["id"]] = json.loads(arguments) if isinstance(arguments, str) else arguments
            heard.add("call", call["function"]["name"], calls[call["id"]])
        return calls

    def _read_content(self, message, heard):
        if not isinstance(content := message.get("content") or "", list):
            return content
        for part in content:
            if part["type"] == "image_url":
                url = part["image_url"] if isinstance(part["image_url"], str) else part["image_url"]["url"]
                found = re.fullmatch(r"data:image/\w+;base64,(.+)", url)
                self.require(found and message["role"] == "user", "Invalid image.")
                heard.add("picture", base64.b64decode(found[1], validate=True))
            elif part["type"] == "thinking":
                heard.thoughts.append("".join(each["text"] for each in part["thinking"]))
        return "".join(part["text"] for part in content if part["type"] == "text")

    def events(self, say, heard):
        events = [self.chunk({"role": "assistant", "content": ""})]
        events += [event for piece in pieces(say.thought) for event in self.thought_events(piece)]
        events += [self.chunk({"content": piece}) for piece in pieces(say.text)]
        for index, (name, arguments) in enumerate(say.calls):
            events += self.call_events(index, name, json.dumps(arguments, ensure_ascii=False))
        finish = "length" if say.is_cut_off else "tool_calls" if say.calls else "stop"
        return [*events, *self.last_events(finish, heard), "[DONE]"]

    def chunk(self, delta, finish=None, **fields):
        header = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": self.model}
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return typed.reply(self.chunk_type, header | {"choices": choices} | fields)

    def thought_events(self, piece):
        event = self.chunk({"content": None})
        event["choices"][0]["delta"][self.thought_field] = piece
        return [event] if self.thought_field else []

    def call_id(self, name):
        return f"call_{self.token(24)}"

    def call_events(self, index, name, arguments):
        first = {"id": self.call_id(name), "type": "function", "function": {"name": name, "arguments": ""}}
        fragments = [first, *({"function": {"arguments": piece}} for piece in pieces(arguments, 7))]
        return [self.chunk({"tool_calls": [{"index": index} | fragment]}) for fragment in fragments]

    def last_events(self, finish, heard):
        wants_usage = heard.body.get("stream_options", {}).get("include_usage")
        return [self.chunk({}, finish), *([self.chunk({}, choices=[], usage=USAGE)] if wants_usage else [])]
