"""A conversation with a stand-in, through the real adapter and route."""

from functools import cache

import msgspec

from tests.gateway.adapters.vendors.server import KEY
from wakeful_common.messages import ModelRequest
from wakeful_common.settings import Provider
from wakeful_gateway.call.route import Route
from wakeful_gateway.catalog.adapters import OPENAI_RESPONSES
from wakeful_gateway.scripting.adapter import Adapter, bundled_sources
from wakeful_sdk import ChatMessage, ToolSpec

SYSTEM = "Be brief. 简短一点。"
WEATHER = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    ToolSpec(name="weather", description="The weather in a city.", parameters=WEATHER),
    ToolSpec(name="clock", description="The time.", parameters={"type": "object", "properties": {}}),
]
OSLO, BEIJING = {"city": "Oslo"}, {"city": "北京"}
TWO_CALLS = [("weather", OSLO), ("weather", BEIJING)]


@cache
def adapter_of(name):
    return (
        Adapter("openai.lua", OPENAI_RESPONSES)
        if name == "responses"
        else Adapter(f"{name}.lua", bundled_sources()[name])
    )


def user(text):
    return ChatMessage(role="user", text=text)


def results(message, *texts):
    pairs = zip(message.tool_calls, texts, strict=True)
    return [ChatMessage(role="tool", tool_call_id=call.id, text=text) for call, text in pairs]


def calls_in(message):
    return [(call.name, call.arguments) for call in message.tool_calls]


class Chat:
    def __init__(self, vendor, session, key=KEY, **options):
        self.vendor, self.session, self.shown = vendor, session, ""
        adapter = adapter_of(vendor.api or vendor.name)
        self.route = Route(vendor.name, vendor.model, adapter, Provider(key, vendor.url), **options)

    @property
    def heard(self):
        return self.vendor.heard[-1]

    async def ask(self, *script, messages=None, tools=TOOLS, system=SYSTEM, refusals=0, **fields):
        """`refusals` is how many requests the vendor may find fault with, so that a repair hides no mistake."""
        self.vendor.script, self.vendor.refused, self.shown = list(script), [], ""
        request = ModelRequest(system, messages or [user("Hello")], tools, **fields)
        reply = await self.route.complete(self.session, request, self._show)
        assert len(self.vendor.refused) == refusals, self.vendor.refused
        return msgspec.json.decode(msgspec.json.encode(reply), type=type(reply))  # as it is stored

    async def _show(self, text):
        self.shown += text
