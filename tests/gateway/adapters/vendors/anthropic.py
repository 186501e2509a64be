"""Anthropic's Messages API."""

import base64
import json
import re
from itertools import groupby

from aiohttp import web
from anthropic import types
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from tests.gateway.adapters.vendors import typed
from tests.gateway.adapters.vendors.server import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    WINDOW_TOKENS,
    Heard,
    RefusalError,
    Vendor,
    pieces,
)

_ERRORS = {401: "authentication", 404: "not_found", 429: "rate_limit", 529: "overloaded"}
# By version of the API: what it takes that the client, which speaks the newest, has no fields for.
_DROPPED_FIELDS = {"2023-06-01": ("temperature", "top_p", "top_k"), "2026-10-21": ()}
_THOUGHTS = ("thinking", "redacted_thinking")


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def cache_markers(value):
    if isinstance(value, dict):
        return ("cache_control" in value) + cache_markers(list(value.values()))
    return sum(map(cache_markers, value)) if isinstance(value, list) else 0


def unmarked(value):
    if isinstance(value, dict):
        return {name: unmarked(each) for name, each in value.items() if name != "cache_control"}
    return list(map(unmarked, value)) if isinstance(value, list) else value


def _bindings(body):
    """For each thinking block, and last for the next: all else that precedes it, and the thinking block before it."""
    prefix, previous = [unmarked([body.get("system"), body.get("tools")])], None
    for message in body["messages"]:
        for block in blocks_of(message["content"]):
            if block["type"] in _THOUGHTS:
                yield block, json.dumps(prefix), previous
                previous = block
            else:
                prefix.append([message["role"], unmarked(block)])
    yield None, json.dumps(prefix), previous


def _event(model, kind, **fields):
    return typed.reply(model, {"type": kind, **fields})


class Anthropic(Vendor):
    name, model, other_model = "anthropic", "claude-sonnet-5-6", "claude-haiku-5-5"
    public_url = "https://api.anthropic.com"
    cache_write_tokens, needs_thoughts_back = 16, True

    def __init__(self, seed=0):
        super().__init__(seed)
        self.signed, self._bound_to = [], {}
        self.redacts = False

    def routes(self):
        return [
            web.post("/v1/messages", self.chat),
            web.get("/v1/models", self.models),
            web.get("/v1/models/{name}", self.models),
        ]

    async def models(self, request):
        self._require_version(request)
        if name := request.match_info.get("name"):
            return web.json_response(self._card(name))
        name = self.model if request.query.get("after_id") == self.other_model else self.other_model  # one to a page
        return web.json_response({"data": [self._card(name)], "has_more": name != self.model, "last_id": name})

    def _card(self, name):
        card = {"id": name, "type": "model", "display_name": name.title(), "created_at": "2026-01-01T00:00:00Z"}
        limits = {"max_input_tokens": self.listed_window if name == self.model else 8192, "max_tokens": 64_000}
        return typed.reply(types.ModelInfo, card | limits | {"lifecycle": "active"})

    def error(self, status, message):
        error = {"type": f"{_ERRORS.get(status, 'invalid_request')}_error", "message": message}
        return RefusalError(status, typed.reply(types.ErrorResponse, {"type": "error", "error": error}))

    def key_in(self, headers):
        return headers.get("x-api-key") or super().key_in(headers)

    def overload(self):
        return self.error(529, "Overloaded")

    def spent_quota(self):
        return self.error(400, "Your credit balance is too low to access the Anthropic API.")

    def too_long(self):
        return self.error(400, f"prompt is too long: 40000 tokens > {WINDOW_TOKENS} maximum")

    def _require_version(self, request):
        version = request.headers.get("anthropic-version")
        self.require(version in _DROPPED_FIELDS, "anthropic-version: header is required")
        return version

    def hear(self, body, request):
        dropped = _DROPPED_FIELDS[self._require_version(request)]
        faults = typed.faults(MessageCreateParamsStreaming, {k: v for k, v in body.items() if k not in dropped})
        self.require(not faults, "; ".join(faults))
        self.require(cache_markers(body) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        heard = Heard(body, body["model"], body.get("temperature"))
        heard.effort = body.get("output_config", {}).get("effort") or body.get("thinking", {}).get("type")
        heard.system = "".join(map(self._text, blocks_of(body.get("system") or [])))
        heard.tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", [])}
        self.require(all(each["content"] for each in body["messages"]), "all messages must have non-empty content")
        self.require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message.")
        unanswered, used_ids = {}, set()
        for role, messages in groupby(body["messages"], lambda message: message["role"]):  # neighbours are one turn
            blocks = [block for message in messages for block in blocks_of(message["content"])]
            if role == "user":
                self._read_user(blocks, heard, unanswered)
            else:
                unanswered = self._read_assistant(blocks, heard, used_ids)
        for block, prefix, previous in list(_bindings(body))[:-1]:  # blocks may be left out only from the start
            made_after, follows = self._bound_to[block.get("signature") or block["data"]]
            fault = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
            self.require(prefix == made_after and previous in (None, follows), fault)
        return heard

    def _text(self, block):
        self.require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        return block["text"]

    def _read_user(self, blocks, heard, unanswered):
        for block in blocks:
            if block["type"] == "tool_result":
                self.require(block["tool_use_id"] in unanswered, "unexpected `tool_use_id` in `tool_result` blocks")
                text = "".join(map(self._text, blocks_of(block.get("content") or [])))
                heard.add("result", unanswered.pop(block["tool_use_id"]), text)
                continue
            self.require(not unanswered, "`tool_use` ids were found without `tool_result` blocks immediately after")
            if block["type"] == "image":
                heard.add("picture", base64.b64decode(block["source"]["data"], validate=True))
            else:
                heard.add("user", self._text(block))
        self.require(not unanswered, "`tool_use` ids were found without `tool_result` blocks immediately after")

    def _read_assistant(self, blocks, heard, used_ids):
        calls = {}
        self.require(
            blocks[-1]["type"] not in _THOUGHTS, "The final block in an assistant message cannot be `thinking`"
        )
        for block in blocks:
            if block["type"] in _THOUGHTS:
                self.require(
                    blocks[0]["type"] in _THOUGHTS, "the first block must be `thinking` or `redacted_thinking`"
                )
                self.require(block in self.signed, "messages.1.content.0: Invalid `signature` in `thinking` block")
                heard.thoughts.append(block.get("thinking") or block["data"])
            elif block["type"] == "tool_use":
                self.require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), "tool_use.id: String should match pattern")
                self.require(block["id"] not in used_ids, "`tool_use` ids must be unique")
                used_ids.add(block["id"])
                calls[block["id"]] = block["input"]
                heard.add("call", block["name"], block["input"])
            else:
                heard.add("assistant", self._text(block))
        return calls

    def frame(self, event):
        return f"event: {event['type']}\n" + super().frame(event)

    def events(self, say, heard):
        usage = {
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS - self.cache_write_tokens,
            "cache_read_input_tokens": CACHED_TOKENS,
            "cache_creation_input_tokens": self.cache_write_tokens,
            "output_tokens": 1,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model, "content": []}
        events = [_event(types.RawMessageStartEvent, "message_start", message=message | {"usage": usage})]
        events.append({"type": "ping"})
        (*_, (_, prefix, previous)), signed_before = _bindings(heard.body), len(self.signed)
        blocks = list(self._blocks(say))
        for block in self.signed[signed_before:]:
            self._bound_to[block.get("signature") or block["data"]], previous = (prefix, previous), block
        for index, (block, deltas) in enumerate(blocks):
            events += [
                _event(types.RawContentBlockStartEvent, "content_block_start", index=index, content_block=block),
                *(_event(types.RawContentBlockDeltaEvent, "content_block_delta", index=index, delta=d) for d in deltas),
                _event(types.RawContentBlockStopEvent, "content_block_stop", index=index),
            ]
        delta = {"stop_reason": "max_tokens" if say.is_cut_off else "tool_use" if say.calls else "end_turn"}
        return [
            *events,
            _event(types.RawMessageDeltaEvent, "message_delta", delta=delta, usage={"output_tokens": OUTPUT_TOKENS}),
            _event(types.RawMessageStopEvent, "message_stop"),
        ]

    def _blocks(self, say):
        if say.thought:
            signature = self.token(120)
            self.signed.append({"type": "thinking", "thinking": say.thought, "signature": signature})
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(say.thought)]
            deltas.append({"type": "signature_delta", "signature": signature})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if self.redacts:
            self.signed.append({"type": "redacted_thinking", "data": self.token(80)})
            yield self.signed[-1], []
        if say.text:
            yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(say.text)]
        for name, arguments in say.calls:
            fragments = ["", *pieces(json.dumps(arguments, ensure_ascii=False) if arguments else "", 7)]
            deltas = [{"type": "input_json_delta", "partial_json": fragment} for fragment in fragments]
            yield {"type": "tool_use", "id": f"toolu_{self.token(24)}", "name": name, "input": {}}, deltas
