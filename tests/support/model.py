"""A scripted server in OpenAI's format. It is as strict as OpenAI about tool calls and their results."""

import asyncio
import itertools
import json
import socket
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.processes import until
from wakeful_protocol.rules import BUILT_IN_TOOLS

_call_numbers = itertools.count()


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def say(*pieces):
    """A reply. A threading.Event among the pieces holds the stream there until it is set."""
    return [*(delta(content=piece) if isinstance(piece, str) else piece for piece in pieces), delta("stop"), "[DONE]"]


def call_all(*calls):
    """Each call is a name and its arguments, as a dict or as raw text."""
    fragments = [
        {
            "index": index,
            "id": f"call_{next(_call_numbers)}",
            "function": {"name": name, "arguments": text if isinstance(text, str) else json.dumps(text)},
        }
        for index, (name, text) in enumerate(calls)
    ]
    return [delta(tool_calls=fragments), delta("tool_calls"), "[DONE]"]


def call(name, /, **arguments):
    return call_all((name, arguments))


@dataclass
class Refusal:
    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "not now"}})
    headers: dict = field(default_factory=dict)


class Attempts:
    """A different answer each time that the same round is asked for. The last one repeats."""

    def __init__(self, *answers):
        self._answers = list(answers)

    def next(self):
        return self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]


@dataclass
class Seen:
    text: str  # the input being served
    body: dict
    headers: dict
    at: float = field(default_factory=time.perf_counter)
    cut_off_at: float | None = None

    @property
    def tools(self):
        """By name, but for the kernel's own."""
        return [name for name in self.schemas if name not in BUILT_IN_TOOLS]

    @property
    def is_distilling(self):
        return self.body["messages"][0]["content"].startswith("Extract lasting facts")

    @property
    def schemas(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools", [])}

    @property
    def results(self):
        """Of the newest round."""
        newest = itertools.takewhile(lambda message: message["role"] == "tool", reversed(self.body["messages"]))
        return [message["content"] for message in newest][::-1]

    @property
    def transcript(self):
        """Without the system prompt, or the context block of the input."""
        return [(m["role"], (m["content"] or "").rpartition("</context>\n\n")[2]) for m in self.body["messages"][1:]]


class ScriptedModel:
    def __init__(self, host="127.0.0.1"):
        self._listener = socket.create_server((host, 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.requests = []
        self._scripts = {}
        self.rule = None  # given a request's body, it may return the answer, ahead of any script
        self.facts = {}  # what to answer, as text, for a document with that text among those to be distilled

    def on(self, text, *rounds):
        """What to answer to the input `text`, round by round. Past the script, the answer is "re: TEXT"."""
        self._scripts[text] = rounds
        return text

    def reset(self):
        self.requests, self._scripts, self.facts, self.rule = [], {}, {}, None

    def seen(self, text):
        return [request for request in self.requests if request.text == text]

    def await_request(self, text, count=1):
        until(lambda: len(self.seen(text)) >= count, f"request {count} about {text!r}")
        return self.seen(text)[count - 1]

    def __enter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._complete)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None)
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.SockSite(self._runner, self._listener).start())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _complete(self, request):
        body = await request.json()
        messages = body["messages"]
        start = max(position for position, message in enumerate(messages) if message["role"] == "user")
        content = messages[start]["content"]
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        seen = Seen(text.rpartition("</context>\n\n")[2], body, dict(request.headers))
        self.requests.append(seen)
        script, done = self._scripts.get(seen.text, ()), sum(m["role"] == "assistant" for m in messages[start:])
        answer = script[done] if done < len(script) else say(f"re: {seen.text[:100]}")
        if seen.is_distilling:
            answer = say(*(self.facts.get(json.loads(line)["text"], "[]") for line in seen.text.splitlines()), "\n")
        answer = (self.rule and self.rule(body)) or answer
        if isinstance(answer, Attempts):
            answer = answer.next()
        if not is_paired(messages):
            answer = Refusal(400, {"error": {"message": "each tool call needs its result right after it"}})
        if isinstance(answer, Refusal):
            return web.json_response(answer.body, status=answer.status, headers=answer.headers)
        try:
            return await _stream(request, answer)
        except (asyncio.CancelledError, ConnectionError):
            seen.cut_off_at = time.perf_counter()
            raise asyncio.CancelledError from None


async def _stream(request, pieces):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for piece in pieces:
        if isinstance(piece, threading.Event):
            while not piece.is_set():  # noqa: ASYNC110 - it is set from another thread
                await asyncio.sleep(0.005)
        else:
            await response.write(f"data: {piece if isinstance(piece, str) else json.dumps(piece)}\n\n".encode())
    return response


def is_paired(messages):
    owed = []
    for message in messages:
        if message.get("tool_call_id") != (owed.pop(0) if owed else None):
            return False
        owed += [each["id"] for each in message.get("tool_calls", [])]
    return not owed
