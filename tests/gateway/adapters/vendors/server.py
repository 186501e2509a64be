"""What every stand-in shares: a script of replies, a record of what it understood, and streams cut at random."""

import asyncio
import json
import random
import string
import threading
from collections.abc import Callable
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import pairwise

from aiohttp import web

KEY = "key-for-the-stand-ins"
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS, THOUGHT_TOKENS = 120, 64, 30, 10
WINDOW_TOKENS = 24_576


@dataclass
class Say:
    """A reply. `edit` damages its events once they have passed the vendor's types."""

    text: str = ""
    calls: list[tuple[str, dict]] = field(default_factory=list)
    thought: str = ""
    is_cut_off: bool = False
    edit: Callable[[list], list] = list
    hangs_up: bool = False


@dataclass
class RefusalError(Exception):
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Heard:
    """A request in no vendor's words. A result names its call's arguments, which shows what it was paired with."""

    body: dict
    model: str
    temperature: float | None = None
    effort: object = None  # in the vendor's own terms
    system: str = ""
    tools: dict = field(default_factory=dict)
    conversation: list[tuple] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)

    def add(self, *entry):
        self.conversation.append(entry)


def pieces(text, size=3):
    return [text[start : start + size] for start in range(0, len(text), size)]


class Vendor:
    """A subclass gives `routes`, `hear`, `events`, `error`, and its own form of each failure."""

    name = api = model = other_model = public_url = None
    base_path = ""
    content_type = "text/event-stream"
    cached_tokens, cache_write_tokens = CACHED_TOKENS, 0
    listed_window = refused_window = WINDOW_TOKENS  # None where the vendor does not say
    needs_thoughts_back = False

    def __init__(self, seed=0):
        self.random = random.Random(f"{self.name} {seed}")
        self.script, self.heard, self.refused = [], [], []
        self.cuts, self.takes_temperature = 12, True
        self.efforts = None  # those that its model takes, if not all

    @asynccontextmanager
    async def serving(self):
        app = web.Application(middlewares=[self._guard])
        app.add_routes(self.routes())
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}{self.base_path}"
            yield self
        finally:
            await runner.cleanup()

    @contextmanager
    def serving_in_thread(self):
        loop, serving = asyncio.new_event_loop(), self.serving()
        loop.run_until_complete(serving.__aenter__())
        (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(serving.__aexit__(None, None, None), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def token(self, length):
        return "".join(self.random.choices(string.ascii_letters + string.digits, k=length))

    def require(self, condition, message, status=400):
        if not condition:
            raise self.error(status, message)

    def frame(self, event):
        data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
        return f"data: {data}\n\n"

    def key_in(self, headers):
        scheme, _, key = headers.get("Authorization", "").partition(" ")
        return key if scheme == "Bearer" else ""

    def bad_key(self, key):
        return self.error(401, f"Incorrect API key provided: {key}")

    def rate_limit(self, seconds):
        return RefusalError(429, self.error(429, "Rate limit reached.").body, {"Retry-After": str(seconds)})

    def overload(self):
        return self.error(503, "The server is overloaded.")

    def failure_event(self):
        return self.overload().body

    def next_step(self, heard):
        return self.script.pop(0) if self.script else Say("Fine.")

    async def chat(self, request):
        self.require(request.content_type == "application/json", "The body must be JSON.", 415)
        heard = self.hear(await request.json(), request)
        self.require(heard.model == self.model, f"The model {heard.model} does not exist.", 404)
        self.require(self.takes_temperature or heard.temperature is None, "This model does not support temperature.")
        self.require(self.efforts is None or heard.effort in [None, *self.efforts], "Unsupported value.")
        self.heard.append(heard)
        step = self.next_step(heard)
        if isinstance(step, RefusalError):
            return _response(step)
        return await self._stream(request, step, step.edit(self.events(step, heard)))

    async def _stream(self, request, say, events):
        data = "".join(map(self.frame, events)).encode()
        cuts = sorted(self.random.sample(range(len(data)), min(self.cuts, len(data))))
        response = web.StreamResponse(headers={"Content-Type": self.content_type})
        await response.prepare(request)
        with suppress(ConnectionError):  # a client may leave at the first sign of a failure
            for start, end in pairwise([0, *cuts, None]):
                await response.write(data[start:end])
                for _ in range(3):  # the client shares this loop, and reads each piece before the next is sent
                    await asyncio.sleep(0)
        if say.hangs_up and request.transport:
            request.transport.close()
        return response

    @web.middleware
    async def _guard(self, request, handler):
        try:
            if (key := self.key_in(request.headers)) != KEY:
                raise self.bad_key(key)
            self.require(request.match_info.http_exception is None, f"No {request.method} {request.path} here.", 404)
            return await handler(request)
        except RefusalError as refusal:
            self.refused.append(refusal)
            return _response(refusal)


def _response(refusal):
    if isinstance(refusal.body, str):
        return web.Response(text=refusal.body, status=refusal.status, headers=refusal.headers)
    return web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)
