"""OpenAI's Responses API, for a client that stores nothing there."""

import base64
import json
import re

from aiohttp import web
from openai.types import responses as types
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from tests.gateway.adapters.vendors import typed
from tests.gateway.adapters.vendors.openai import OpenAI
from tests.gateway.adapters.vendors.server import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    THOUGHT_TOKENS,
    Heard,
    pieces,
)

_EVENTS = {
    "created": types.ResponseCreatedEvent,
    "output_item.added": types.ResponseOutputItemAddedEvent,
    "output_item.done": types.ResponseOutputItemDoneEvent,
    "output_text.delta": types.ResponseTextDeltaEvent,
    "refusal.delta": types.ResponseRefusalDeltaEvent,
    "function_call_arguments.delta": types.ResponseFunctionCallArgumentsDeltaEvent,
    "completed": types.ResponseCompletedEvent,
    "incomplete": types.ResponseIncompleteEvent,
    "failed": types.ResponseFailedEvent,
}


def event(kind, **fields):
    return typed.reply(_EVENTS[kind], {"type": f"response.{kind}", "sequence_number": 0, **fields})


def parts_of(item):
    content = item.get("content", item.get("output", []))
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else content


class Responses(OpenAI):
    api, model, other_model = "responses", "gpt-6.2-sol", "gpt-6-luna"
    cache_write_tokens, needs_thoughts_back = 16, True
    takes_breakpoints = reasons = True

    def __init__(self, seed=0):
        super().__init__(seed)
        self.sealed = {}

    def routes(self):
        return [web.post("/v1/responses", self.chat), web.get("/v1/models", self.models)]

    def frame(self, event):
        return f"event: {event['type']}\n" + super().frame(event)

    def failure_event(self):
        return self.failed("server_error", "The server is overloaded.")

    def failed(self, code, message):
        return event("failed", response=self._response("failed", [], error={"code": code, "message": message}))

    def hear(self, body, request):
        faults = typed.faults(ResponseCreateParamsStreaming, body)
        self.require(not faults, "; ".join(faults))
        self.require(body.get("store") is False, "The conversation would be stored.")
        self.require(self.reasons or "include" not in body, "Encrypted content is not supported with this model.")
        self.require(self.reasons or "reasoning" not in body, "Unsupported parameter: 'reasoning.effort'.")
        is_marked = "prompt_cache_breakpoint" in json.dumps(body)
        self.require(self.takes_breakpoints or not is_marked, "prompt_cache_breakpoint is not supported on this model")
        heard = Heard(body, body["model"], body.get("temperature"), effort=body.get("reasoning", {}).get("effort"))
        for tool in body.get("tools", []):
            self.require(tool["strict"] is False, "'additionalProperties' is required to be supplied and to be false.")
            self.check_arrays(tool["parameters"])
            heard.tools[tool["name"]] = tool["parameters"]
        unanswered = {}
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
            if item.get("type") == "reasoning":
                self._read_reasoning(item, following, heard)
            elif item.get("type") == "function_call":
                self.require(len(item["call_id"]) <= 64, "Invalid 'call_id': string too long.")
                unanswered[item["call_id"]] = json.loads(item["arguments"])
                heard.add("call", item["name"], unanswered[item["call_id"]])
            elif item.get("type") == "function_call_output":
                self.require(item["call_id"] in unanswered, "No tool call found for function call output.")
                heard.add("result", unanswered.pop(item["call_id"]), "".join(p["text"] for p in parts_of(item)))
            else:
                self._read_message(item, heard)
        self.require(not unanswered, f"No tool output found for function call {list(unanswered)}.")
        return heard

    def _read_reasoning(self, item, following, heard):
        self.require(item.get("encrypted_content"), f"Item with id '{item['id']}' not found.", 404)
        if item["encrypted_content"] not in self.sealed:
            raise self.error(400, "The encrypted content could not be verified.", "invalid_encrypted_content")
        is_followed = following.get("role") == "assistant" or following.get("type") in ("reasoning", "function_call")
        self.require(is_followed, f"Item '{item['id']}' was provided without its required following item.")
        heard.thoughts.append(self.sealed[item["encrypted_content"]])

    def _read_message(self, item, heard):
        self.require(item["content"], "Invalid 'content': empty.")
        self.require(item["role"] != "assistant" or isinstance(item["content"], str), "Invalid value: 'input_text'.")
        for part in parts_of(item):
            if part["type"] == "input_image":
                found = re.fullmatch(r"data:image/\w+;base64,(.+)", part["image_url"])
                heard.add("picture", base64.b64decode(found[1], validate=True))
            elif item["role"] in ("system", "developer"):
                heard.system += part["text"]
            else:
                heard.add(item["role"], part["text"])

    def events(self, say, heard):
        events, items = [event("created", response=self._response("in_progress", []))], []
        for index, (item, blanks, kind, deltas) in enumerate(self._items(say)):
            place = {"output_index": index, "item_id": item["id"]}
            events.append(event("output_item.added", output_index=index, item=item | blanks))
            events += [event(kind, **place, **delta) for delta in deltas]
            events.append(event("output_item.done", output_index=index, item=item))
            items.append(item)
        usage = {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": self.cache_write_tokens},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": THOUGHT_TOKENS},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        status = "incomplete" if say.is_cut_off else "completed"
        cut = {"reason": "max_output_tokens"} if say.is_cut_off else None
        return [*events, event(status, response=self._response(status, items, usage=usage, incomplete_details=cut))]

    def _items(self, say):
        if say.thought:
            self.sealed[sealed := self.token(200)] = say.thought
            item = {"type": "reasoning", "id": f"rs_{self.token(24)}", "summary": [], "encrypted_content": sealed}
            yield item, {"encrypted_content": sealed[:50]}, None, []
        if say.text:
            part = {"type": "output_text", "text": say.text, "annotations": []}
            item = {"type": "message", "id": f"msg_{self.token(24)}", "role": "assistant", "status": "completed"}
            item |= {"content": [part], "phase": "commentary" if say.calls else "final_answer"}
            deltas = [{"delta": piece, "content_index": 0, "logprobs": []} for piece in pieces(say.text)]
            yield item, {"content": []}, "output_text.delta", deltas
        for name, arguments in say.calls:
            text = json.dumps(arguments, ensure_ascii=False)
            item = {"type": "function_call", "id": f"fc_{self.token(24)}", "call_id": self.call_id(name), "name": name}
            deltas = [{"delta": piece} for piece in pieces(text, 7)]
            yield item | {"arguments": text}, {"arguments": ""}, "function_call_arguments.delta", deltas

    def _response(self, status, output, **fields):
        header = {"id": "resp_1", "object": "response", "created_at": 1, "model": self.model, "status": status}
        return header | {"output": output, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []} | fields
