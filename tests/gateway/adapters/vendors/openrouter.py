"""OpenRouter, with Claude behind it."""

import json

from tests.gateway.adapters.vendors.anthropic import cache_markers, unmarked
from tests.gateway.adapters.vendors.openai import OpenAI
from tests.gateway.adapters.vendors.server import WINDOW_TOKENS, RefusalError, pieces

_THINKING = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}


class OpenRouter(OpenAI):
    name, model, other_model = "openrouter", "anthropic/claude-sonnet-5.6", "openai/gpt-6-luna"
    public_url, base_path, api_path = "https://openrouter.ai/api/v1", "/api/v1", "/api/v1"
    untyped_message_fields = ("reasoning_details",)
    listed_window, needs_thoughts_back = WINDOW_TOKENS, True

    def __init__(self, seed=0):
        super().__init__(seed)
        self.signed = {}

    def card(self, name):
        return {"id": name, "name": name.title(), "context_length": self.window_of(name)}

    def error(self, status, message, **metadata):
        return RefusalError(status, {"error": {"code": status, "message": message, "metadata": metadata}})

    def upstream_error(self, status, message):
        raw = json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": message}})
        return self.error(status, "Provider returned error", raw=raw, provider_name="Anthropic")

    def spent_quota(self):
        return self.error(402, "Key limit exceeded. Add more credits.")

    def too_long(self):
        return self.upstream_error(400, f"prompt is too long: 40000 tokens > {WINDOW_TOKENS} maximum")

    def failure_event(self):
        return self.chunk({"content": ""}) | self.upstream_error(529, "Overloaded").body

    def hear(self, body, request):
        self.require(cache_markers(body) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        heard = super().hear(unmarked(body), request)
        heard.body = body
        for position, message in enumerate(body["messages"]):
            for detail in message.get("reasoning_details", []):
                if self.signed.get(detail.get("signature")) != (detail, _prefix(body, position)):
                    raise self.upstream_error(400, "Invalid `signature` in `thinking` block")
                heard.thoughts.append(detail["text"])
        return heard

    def frame(self, event):
        return ": OPENROUTER PROCESSING\n\n" + super().frame(event)

    def events(self, say, heard):
        first, *rest = super().events(say, heard)
        if not say.thought:
            return [first, *rest]
        signed = _THINKING | {"signature": self.token(120)}
        self.signed[signed["signature"]] = (signed | {"text": say.thought}, _prefix(heard.body, None))
        deltas = [{"reasoning": p, "reasoning_details": [_THINKING | {"text": p}]} for p in pieces(say.thought)]
        deltas.append({"reasoning_details": [signed]})
        return [first, *(self.chunk({}) | {"choices": [{"index": 0, "delta": each}]} for each in deltas), *rest]


def _prefix(body, end):
    return unmarked([body.get("tools"), body["messages"][:end]])
