"""What the conformance suite needs of a chat service's stand-in, and a loopback server to build one on."""

import asyncio
import socket
import threading
from dataclasses import dataclass, field
from typing import ClassVar

from aiohttp import web

from tests.support.processes import until


@dataclass
class File:
    name: str
    mime: str
    data: bytes
    is_voice: bool = False
    claimed_bytes: int | None = None  # the size that the service reports, so that a huge file need not be made


@dataclass
class Sent:
    """What a person would see. `to` is a group or an account, and `buttons` are the commands behind them."""

    to: str
    text: str = ""
    files: list = field(default_factory=list)
    thread: str | None = None
    buttons: list = field(default_factory=list)
    labels: list = field(default_factory=list)
    id: object = None


class ChatService:
    """A subclass keeps its platform's rules, and notes in `violations` what the real one would refuse or ban for."""

    plugin: ClassVar[str]  # and so its channel
    features: ClassVar[set]  # of groups, threads, typing, buttons, quotes, voice and commands
    owner: ClassVar[str]  # accounts
    guest: ClassVar[str]
    stranger: ClassVar[str]
    group: ClassVar[str]
    thread: ClassVar[str]  # one within that group

    def __init__(self):
        self.sent, self.typing, self.violations, self.downloads = [], [], [], 0
        self.is_down = False  # while it is, requests fail as in an outage, and `refused` counts them
        self.refused = 0
        self.limits_next_send = False  # answer it with the platform's rate limit, for about a second
        self.loses_confirmations = False  # while it does, what was handed over counts as not yet received

    @property
    def settings(self):
        raise NotImplementedError

    @property
    def wrong_settings(self):
        """Those to change for a token that is refused. They may be the right ones, if it awaits `allows_token`."""
        raise NotImplementedError

    def say(self, account, text, *, group=None, thread=None, mention=True, files=()):
        """It need not be connected. In a group, `mention` addresses the bot."""
        raise NotImplementedError

    def begin_thread(self, about):
        """Someone else begins one in the group. Returns its id."""
        raise NotImplementedError

    def reply(self, account, sent, text):
        """Answer one of the bot's messages in private, quoting it as the service's own app would."""
        raise NotImplementedError

    def forward(self, account, text):
        """Pass on someone else's words, with none of their own."""
        raise NotImplementedError

    def press(self, account, sent, command):
        raise NotImplementedError

    def command(self, account, line):
        """Pick it from the platform's own menu, where it must have been registered."""
        raise NotImplementedError

    def send_malformed(self):
        raise NotImplementedError

    def drop_connections(self):
        raise NotImplementedError

    def texts(self, to):
        return [each.text for each in self.sent if each.to == to and each.text]

    def await_text(self, to, part):
        until(lambda: any(part in text for text in self.texts(to)), f"{part!r} on {self.plugin}", timeout_s=60)
        return next(each for each in self.sent if each.to == to and part in each.text)


class Loopback:
    """An aiohttp application on a thread of its own. `run` is how a test's thread reaches it."""

    def routes(self):
        raise NotImplementedError

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def __enter__(self):
        listener, app = socket.create_server(("127.0.0.1", 0)), web.Application(client_max_size=2**27)
        self.url, self.loop = f"http://127.0.0.1:{listener.getsockname()[1]}", asyncio.new_event_loop()
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None)
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.run(self._runner.setup())
        self.run(web.SockSite(self._runner, listener).start())
        return self

    def __exit__(self, *_):
        self.run(self._runner.cleanup())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    def drop_connections(self):
        async def drop():
            for connection in self._runner.server.connections:
                if connection.transport:
                    connection.transport.abort()

        self.run(drop())
