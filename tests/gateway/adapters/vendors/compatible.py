"""Where five vendors depart from OpenAI's format. DeepSeek, GitHub and Kimi publish no types, so OpenAI's stand in."""

from itertools import pairwise

import groq.types
import groq.types.chat
import mistralai.client.models as mistral
from aiohttp import web

from tests.gateway.adapters.vendors import typed
from tests.gateway.adapters.vendors.openai import TOTALS, USAGE, OpenAI
from tests.gateway.adapters.vendors.server import CACHED_TOKENS, INPUT_TOKENS, WINDOW_TOKENS, RefusalError


class DeepSeek(OpenAI):
    name, model, other_model = "deepseek", "deepseek-flash", "deepseek-v4-pro"
    public_url, base_path, api_path = "https://api.deepseek.com", "", ""
    untyped_fields, untyped_message_fields = ("thinking",), ("reasoning_content",)
    id_pattern, thought_field, needs_thoughts_back = r".+", "reasoning_content", True

    def spent_quota(self):
        return self.error(402, "Insufficient Balance", "invalid_request_error", "unknown_error")

    def too_long(self):
        return self.error(400, super().too_long().body["error"]["message"], "invalid_request_error")

    def hear(self, body, request):
        for message in body["messages"]:
            self.require(message["role"] != "developer", "unknown variant `developer`")
            if message["role"] == "assistant" and (body.get("tools") or message.get("tool_calls")):
                is_there = isinstance(message.get("reasoning_content"), str)
                self.require(is_there, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        return super().hear(body, request)

    def frame(self, event):
        return ": keep-alive\n\n" + super().frame(event)

    def call_id(self, name):
        return f"call_00_{self.token(24)}"

    def last_events(self, finish, heard):
        cache = {"prompt_cache_hit_tokens": CACHED_TOKENS, "prompt_cache_miss_tokens": INPUT_TOKENS - CACHED_TOKENS}
        return [self.chunk({"content": ""}, finish) | {"usage": TOTALS | cache}]


class KimiCode(OpenAI):
    name, model, other_model = "kimicode", "kimi-for-coding", "kimi-for-coding-highspeed"
    public_url, base_path, api_path = "https://api.kimi.com/coding/v1", "/coding/v1", "/coding/v1"
    untyped_fields, untyped_message_fields = ("thinking",), ("reasoning_content",)
    id_pattern, thought_field, needs_thoughts_back = r".+", "reasoning_content", True
    listed_window = WINDOW_TOKENS
    calls_made = 0

    def card(self, name):
        return super().card(name) | {"context_length": self.window_of(name), "supports_reasoning": True}

    def spent_quota(self):
        return self.error(
            403, "You've reached your usage limit for this billing cycle.", kind="access_terminated_error"
        )

    def too_long(self):
        message = f"Invalid request: Your request exceeded model token limit: {WINDOW_TOKENS} (requested: 40000)"
        return self.error(400, message)

    def hear(self, body, request):
        for at, message in enumerate(body["messages"]):
            if message.get("tool_calls"):
                fault = f"thinking is enabled but reasoning_content is missing in assistant tool call message at {at}"
                self.require(isinstance(message.get("reasoning_content"), str), fault)
        for tool in body.get("tools", []):
            self._check_schema(tool["function"]["parameters"])
        return super().hear(body, request)

    def _check_schema(self, schema):
        fault = "tools.function.parameters is not a valid moonshot flavored json schema: "
        self.require(not {"anyOf", "type"} <= schema.keys(), fault + "type should be defined in anyOf items")
        if "$ref" in schema:
            self.require(not {"type", "description"} & schema.keys(), fault + "conflicting keywords beside $ref")
        named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
        for child in filter(None, [*named, *schema.get("anyOf", []), schema.get("items")]):
            self._check_schema(child)

    def frame(self, event):
        return super().frame(event).replace("data: ", "data:", 1)

    def call_id(self, name):
        self.calls_made += 1
        return f"functions.{name}:{self.calls_made}"

    def last_events(self, finish, heard):
        event = self.chunk({}, finish)
        event["choices"][0]["usage"] = TOTALS | {"cached_tokens": CACHED_TOKENS}
        return [event]


class GitHub(OpenAI):
    name, model, other_model = "github", "openai/gpt-4.1", "meta/llama-3.3-70b-instruct"
    public_url, base_path = "https://models.github.ai/inference", "/inference"
    listed_window = WINDOW_TOKENS

    def routes(self):
        return [web.post("/inference/chat/completions", self.chat), web.get("/catalog/models", self.models)]

    async def models(self, request):
        return web.json_response([self.card(self.other_model), self.card(self.model)])

    def card(self, name):
        return {
            "id": name,
            "name": name.title(),
            "capabilities": ["streaming", "tool-calling"],
            "limits": {"max_input_tokens": self.window_of(name), "max_output_tokens": 4096},
            "supported_output_modalities": ["text"],
        }

    def bad_key(self, key):
        return RefusalError(401, "Unauthorized")

    def spent_quota(self):
        message = "Rate limit of 50 per 86400s exceeded for UserByModelByDay. Please wait 80000 seconds."
        return RefusalError(429, {"error": {"code": "RateLimitReached", "message": message}}, {"Retry-After": "80000"})

    def too_long(self):
        message = f"Request body too large for gpt-4.1 model. Max size: {WINDOW_TOKENS} tokens."
        return RefusalError(413, {"error": {"code": "tokens_limit_reached", "message": message}})

    def events(self, say, heard):
        screening = {"id": "", "object": "", "created": 0, "model": "", "choices": [], "prompt_filter_results": []}
        return [screening, *super().events(say, heard)]


class Groq(OpenAI):
    name, model, other_model = "groq", "openai/gpt-oss-120b", "qwen/qwen3.8-27b"
    public_url, base_path, api_path = "https://api.groq.com", "", "/openai/v1"
    request_type, chunk_type = groq.types.chat.CompletionCreateParams, groq.types.chat.ChatCompletionChunk
    untyped_fields = ("stream_options",)
    id_pattern, thought_field = r".+", "reasoning"
    listed_window, refused_window = WINDOW_TOKENS, None

    def card(self, name):
        card = typed.reply(groq.types.Model, super().card(name))
        return card | {"active": True, "context_window": self.window_of(name)}

    def spent_quota(self):
        return self.error(400, "Your organization has reached its spend limit.", "blocked_api_access")

    def too_long(self):
        return self.error(400, "Please reduce the length of the messages or completion.", "context_length_exceeded")

    def tool_use_failed(self):
        refusal = self.error(400, "Failed to call a function. Please adjust your prompt.", "tool_use_failed")
        refusal.body["error"]["failed_generation"] = '<function=weather{"city": "Oslo"}</function>'
        return refusal

    def call_id(self, name):
        return f"fc_{self.token(8)}-{self.token(4)}-{self.token(4)}-{self.token(4)}-{self.token(12)}"

    def call_events(self, index, name, arguments):
        call = {"index": index, "id": self.call_id(name), "function": {"name": name, "arguments": arguments}}
        return [self.chunk({"tool_calls": [call | {"type": "function"}]})]

    def last_events(self, finish, heard):
        return [self.chunk({}, finish, x_groq={"id": "req_1", "usage": USAGE})]


class Mistral(OpenAI):
    name, model, other_model = "mistral", "mistral-large-latest", "mistral-small-latest"
    public_url, base_path = "https://api.mistral.ai", ""
    request_type, chunk_type = mistral.ChatCompletionStreamRequestTypedDict, mistral.CompletionChunk
    id_pattern = r"[a-zA-Z0-9]{9}"
    listed_window = WINDOW_TOKENS

    def card(self, name):
        abilities = {"completion_chat": True, "function_calling": True}
        card = {"id": name, "type": "base", "capabilities": abilities, "max_context_length": self.window_of(name)}
        return typed.reply(mistral.BaseModelCard, card)

    def error(self, status, message, code=None, kind="invalid_request_error"):
        return RefusalError(status, {"object": "error", "message": message, "type": kind, "param": None, "code": code})

    def spent_quota(self):
        return RefusalError(402, {"detail": "Your spending limit has been reached."})

    def too_long(self):
        message = f"Prompt contains 40000 tokens, too large for model with {WINDOW_TOKENS} maximum context length"
        return self.error(400, message, "3051", "invalid_request_invalid_args")

    def failure_event(self):
        return self.chunk({"content": ""}, "error")

    def hear(self, body, request):
        roles = [message["role"] for message in body["messages"]]
        self.require(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'")
        self.require(("tool", "system") not in pairwise(roles), "Unexpected role 'system' after role 'tool'")
        self.require(roles[-1] in ("user", "tool"), f"Expected last role User or Tool but got {roles[-1]}")
        return super().hear(body, request)

    def thought_events(self, piece):
        return [self.chunk({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]})]

    def call_events(self, index, name, arguments):
        call = {"index": index, "id": self.token(9), "function": {"name": name, "arguments": arguments}}
        return [self.chunk({"content": "", "tool_calls": [call]})]

    def last_events(self, finish, heard):
        usage = TOTALS | {"prompt_tokens_details": {"cached_tokens": CACHED_TOKENS}}
        return [self.chunk({"content": ""}, finish, usage=usage)]
