"""Gemini's generateContent, with the checks of its third generation."""

import base64
import json
from itertools import groupby

import pydantic.alias_generators
from aiohttp import web
from google.genai import types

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

_PLACEHOLDERS = (b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go")
# The docs give them as they are; the client, whose field is bytes, encodes them once more.
PLACEHOLDERS = {*_PLACEHOLDERS, *(base64.urlsafe_b64decode(each + b"==") for each in _PLACEHOLDERS)}
_STATUSES = {404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
_RPC = "type.googleapis.com/google.rpc."


class _Request(pydantic.BaseModel, extra="forbid", alias_generator=pydantic.alias_generators.to_camel):
    model_config = pydantic.ConfigDict(populate_by_name=True)

    contents: list[types.Content]
    system_instruction: types.Content | None = None
    tools: list[types.Tool] = []
    tool_config: types.ToolConfig | None = None
    generation_config: types.GenerationConfig = types.GenerationConfig()


class Gemini(Vendor):
    name, model, other_model = "gemini", "gemini-3.8-flash", "gemini-4-neon"
    public_url = "https://generativelanguage.googleapis.com"

    def __init__(self, seed=0):
        super().__init__(seed)
        self.signed = set()

    def routes(self):
        return [
            route
            for version in ("v1", "v1beta")
            for route in (
                web.post(f"/{version}/models/{{name}}:streamGenerateContent", self.chat),
                web.get(f"/{version}/models", self.models),
                web.get(f"/{version}/models/{{name}}", self.models),
            )
        ]

    async def models(self, request):
        if name := request.match_info.get("name"):
            return web.json_response(self._card(name))
        if request.query.get("pageToken") == "a+b/c=":
            return web.json_response({"models": [self._card(self.model)]})
        return web.json_response({"models": [self._card(self.other_model)], "nextPageToken": "a+b/c="})

    def _card(self, name):
        card = {"name": f"models/{name}", "inputTokenLimit": WINDOW_TOKENS if name == self.model else 8192}
        return typed.reply(types.Model, card) | {"supportedGenerationMethods": ["generateContent", "countTokens"]}

    def error(self, status, message, *details):
        error = {"code": status, "message": message, "status": _STATUSES.get(status, "INVALID_ARGUMENT")}
        return RefusalError(status, {"error": error | ({"details": details} if details else {})})

    def key_in(self, headers):
        return headers.get("x-goog-api-key", "")

    def bad_key(self, key):
        reason = {"@type": f"{_RPC}ErrorInfo", "reason": "API_KEY_INVALID"}
        return self.error(400, "API key not valid. Please pass a valid API key.", reason)

    def rate_limit(self, seconds, period="Minute"):
        """A minute's limit and a day's have the same words, and no Retry-After header."""
        violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
        return self.error(
            429,
            "You exceeded your current quota, please check your plan and billing details.",
            {"@type": f"{_RPC}QuotaFailure", "violations": [violation]},
            {"@type": f"{_RPC}RetryInfo", "retryDelay": f"{seconds}s"},
        )

    def spent_quota(self):
        return self.rate_limit(20, "Day")

    def too_long(self):
        message = f"The input token count (40000) exceeds the maximum number of tokens allowed ({WINDOW_TOKENS})."
        return self.error(400, message)

    def hear(self, body, request):
        self.require(request.query.get("alt") == "sse", "Only alt=sse is served here.")
        try:
            parsed = _Request.model_validate_json(json.dumps(body))
        except pydantic.ValidationError as error:
            raise self.error(400, f"Invalid JSON payload received. {error}") from None
        heard = Heard(body, request.match_info["name"], parsed.generation_config.temperature)
        if thinking := parsed.generation_config.thinking_config:
            heard.effort = thinking.thinking_level.value if thinking.thinking_level else thinking.thinking_budget
        heard.system = (
            "".join(part.text for part in parsed.system_instruction.parts) if parsed.system_instruction else ""
        )
        for declared in (each for tool in parsed.tools for each in tool.function_declarations):
            self.require(not (declared.parameters and declared.parameters_json_schema), "Give one schema, not both.")
            heard.tools[declared.name] = declared.parameters_json_schema
            if declared.parameters_json_schema:
                self.require(declared.parameters_json_schema.get("type") == "object", "It must describe an object.")
            if declared.parameters:
                self._check_schema(declared.parameters)
                heard.tools[declared.name] = declared.parameters.model_dump(mode="json", exclude_none=True)
        self._read(parsed.contents, heard)
        return heard

    def _check_schema(self, schema):
        """The client's type also has the keywords that only Vertex takes."""
        for name in ("additional_properties", "defs", "ref"):
            self.require(getattr(schema, name) is None, f'Unknown name "{name}": Cannot find field.')
        self.require(schema.type or schema.any_of, "schema didn't specify the schema type field")
        self.require(schema.type != "ARRAY" or schema.items, "items: missing field")
        self.require(schema.type != "OBJECT" or schema.properties, "properties: should be non-empty for OBJECT")
        self.require(not schema.enum or schema.type == "STRING", "enum: only allowed for STRING type")
        self.require(set(schema.required or []) <= set(schema.properties or {}), "required: property is not defined")
        for child in filter(None, [schema.items, *(schema.any_of or []), *(schema.properties or {}).values()]):
            self._check_schema(child)

    def _read(self, contents, heard):
        self.require(contents and all(each.parts for each in contents), "contents.parts must not be empty.")
        self.require({each.role for each in contents} <= {"user", "model"}, "Please use a valid role: user, model.")
        self.require(contents[-1].role == "user", "Please ensure that the request ends with a user role.")
        calls, is_unsigned = [], False
        for content in contents:
            responses = [part.function_response for part in content.parts if part.function_response]
            fault = "Please ensure that the number of function response parts is equal to the number of function calls."
            self.require(len(responses) == len(calls), fault)
            # Its real words for results that share a turn with anything else.
            self.require(
                len(responses) in (0, len(content.parts)), "Requests ending with a model turn are not supported."
            )
            for call, response in zip(calls, responses, strict=True):
                self.require((response.name, response.id) == (call.name, call.id), "A response must name its call.")
                self.require(response.response, "function_response.response: required")
                heard.add("result", call.args or {}, *response.response.values())
            for part in content.parts:
                self._read_part(part, "user" if content.role == "user" else "assistant", heard)
            steps = [part for part in content.parts if part.function_call]
            calls = [part.function_call for part in steps]
            # Only the current turn is checked, which starts at the user's last words.
            if content.role == "user" and not responses:
                is_unsigned = False
            is_unsigned |= bool(steps) and not steps[0].thought_signature
        self.require(not is_unsigned, "Function call is missing a thought_signature in functionCall parts.")
        for role, neighbours in groupby(contents, lambda content: content.role):
            is_split = role == "model" and any(p.function_call for c in list(neighbours)[1:] for p in c.parts)
            self.require(not is_split, "A function call turn must come immediately after a user or response turn.")

    def _read_part(self, part, role, heard):
        data = [part.text or None, part.inline_data, part.function_call, part.function_response]
        count = sum(each is not None for each in data)
        self.require(count == 1 or (part.text == "" and part.thought_signature), "data must have one initialized field")
        if part.thought_signature:
            self.require(part.thought_signature in self.signed | PLACEHOLDERS, "Corrupted thought signature.")
        if part.function_call:
            heard.add("call", part.function_call.name, part.function_call.args or {})
        elif part.inline_data:
            self.require(part.inline_data.mime_type, "Unsupported MIME type.")
            heard.add("picture", part.inline_data.data)
        elif part.thought:
            heard.thoughts.append(part.text)
        elif part.text:
            heard.add(role, part.text)

    def frame(self, event):
        return super().frame(event).replace("\n", "\r\n")

    def events(self, say, heard):
        self.signed.add(signature := self.random.randbytes(90))
        signed = {"thoughtSignature": base64.b64encode(signature).decode()}
        parts = [{"text": piece, "thought": True} for piece in pieces(say.thought)]
        parts += [{"text": piece} for piece in pieces(say.text)]
        for at, (name, arguments) in enumerate(say.calls):
            parts.append({"functionCall": {"name": name, "args": arguments}} | ({} if at else signed))
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS - THOUGHT_TOKENS,
            "thoughtsTokenCount": THOUGHT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        last = {"text": ""} | ({} if say.calls else signed)
        events = [self.chunk(part, {"promptTokenCount": INPUT_TOKENS}) for part in parts]
        return [*events, self.chunk(last, usage, finishReason="MAX_TOKENS" if say.is_cut_off else "STOP")]

    def chunk(self, part, usage, **fields):
        candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, **fields}
        event = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": self.model}
        types.GenerateContentResponse.model_validate_json(json.dumps(event))
        return event
