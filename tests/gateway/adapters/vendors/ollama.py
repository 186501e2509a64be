"""Ollama's own API, which streams lines of JSON."""

import base64
import json

import ollama
import pydantic
from aiohttp import web
from ollama._types import ChatRequest, ShowRequest

from tests.gateway.adapters.vendors import typed
from tests.gateway.adapters.vendors.server import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    WINDOW_TOKENS,
    Heard,
    RefusalError,
    Vendor,
    pieces,
)


class Ollama(Vendor):
    name, model, other_model = "ollama", "qwen3:8b", "gemma3:4b"
    public_url = "http://localhost:11434"
    content_type = "application/x-ndjson"
    cached_tokens, refused_window = 0, None
    trained_window = WINDOW_TOKENS

    def routes(self):
        return [web.post("/api/chat", self.chat), web.get("/api/tags", self.models), web.post("/api/show", self.show)]

    async def models(self, request):
        names = (self.other_model, self.model)
        typed.reply(ollama.ListResponse, {"models": [{"model": name, "size": 1} for name in names]})
        return web.json_response({"models": [{"name": name, "model": name, "size": 1} for name in names]})

    async def show(self, request):
        self.require(ShowRequest.model_validate(await request.json()).model == self.model, "model not found", 404)
        facts = {"general.architecture": "qwen3", "qwen3.context_length": self.trained_window}
        shown = {"model_info": facts, "capabilities": ["completion", "tools", "thinking", "vision"]}
        return web.json_response(typed.reply(ollama.ShowResponse, shown))

    def error(self, status, message):
        return RefusalError(status, {"error": message})

    def spent_quota(self):
        return self.error(429, "you have reached your weekly usage limit, upgrade for higher limits")

    def too_long(self):
        return self.error(400, "the input length exceeds the context length")

    def hear(self, body, request):
        options = body.get("options", {})
        heard = Heard(body, body["model"], options.get("temperature"), body.get("think"))
        try:
            # The server knows `truncate` and `shift`, and more of a tool's schema than the client does.
            known = {name: value for name, value in body.items() if name not in ("truncate", "shift", "tools")}
            ChatRequest.model_validate(known, extra="forbid")
            ollama.Options.model_validate(options, extra="forbid")
            for tool in body.get("tools", []):
                heard.tools[ollama.Tool.model_validate(tool).function.name] = tool["function"]["parameters"]
            self._read(body["messages"], heard)
        except pydantic.ValidationError as error:
            raise self.error(400, f"json: cannot unmarshal: {error}") from None
        self.require(body.get("stream", True), "Only streams are served here.")
        return heard

    def _read(self, messages, heard):
        unanswered = []
        for sent in messages:
            # The server also takes ids, which the client has no fields for.
            self.require(sent.keys() <= {*ollama.Message.model_fields, "tool_call_id"}, f"unknown field in {sent}")
            message = ollama.Message.model_validate(sent | {"images": None})
            for image in sent.get("images", []):
                heard.add("picture", base64.b64decode(image, validate=True))
            if message.role == "system":
                heard.system += message.content
            elif message.role == "tool":
                self.require(unanswered and unanswered[0].name == message.tool_name, "a result must name its tool")
                heard.add("result", unanswered.pop(0).arguments, message.content)
            elif message.content or not (message.tool_calls or sent.get("images")):
                heard.add(message.role, message.content)
            if message.thinking:
                heard.thoughts.append(message.thinking)
            for call in message.tool_calls or []:
                unanswered.append(call.function)
                heard.add("call", call.function.name, call.function.arguments)

    def frame(self, event):
        return json.dumps(event, ensure_ascii=False) + "\n"

    def events(self, say, heard):
        messages = [{"thinking": piece} for piece in pieces(say.thought)]
        messages += [{"content": piece} for piece in pieces(say.text)]
        messages += [{"tool_calls": [{"function": {"name": name, "arguments": each}}]} for name, each in say.calls]
        usage = {"prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS}
        last = self._line({}, done=True, done_reason="length" if say.is_cut_off else "stop", **usage)
        return [*(self._line(message, done=False) for message in messages), last]

    def _line(self, message, **fields):
        message = {"role": "assistant", "content": ""} | message
        return typed.reply(ollama.ChatResponse, {"model": self.model, "message": message, **fields})
