"""What all chat channels share."""

import asyncio
import random
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import MappingProxyType
from typing import ClassVar

from wakeful_protocol.types import Outgoing, Sender
from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._errors import KernelError, ToolError, UndeliverableError
from wakeful_sdk.chat._health import Incidents, words_of
from wakeful_sdk.chat._inbox import Inbox, is_heard
from wakeful_sdk.chat._marks import Marks
from wakeful_sdk.chat._platform import ChatService, Incoming, Place, RateLimitedError
from wakeful_sdk.chat._replies import Replies
from wakeful_sdk.chat._sending import MessageSender
from wakeful_sdk.chat._settings import ChatSettings

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60
_TYPING_AFTER_S = 0.5
_WATCHED_PER_ACCOUNT = 8  # each takes one of the requests that a plugin may have open
_REFUSAL_EVERY_S = 60
_OPEN = ("queued", "running", "suspended")
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class Platform(ChatService):
    """One chat service. Raise `ToolError` for a failure that may pass, and otherwise `UndeliverableError`."""

    @abstractmethod
    async def listen(self, chat: "Chat") -> None:
        """Connect, call `chat.connected()`, and await `chat.receive` for each message before confirming it.

        When this ends or raises, it is run again, for ever, with a back-off.
        """


class Chat:
    """Serves a `Platform` as the channel of the plugin's name. Make it as the plugin loads.

    It sees to pairing, mention gating, repeats, topics, files, voice notes, long text, rate limits and reconnecting.
    `make_platform` is called in a thread once the plugin runs, so that is the place to import a heavy library.
    `commands` are those to show in the service's menu, with what each does. A release may change them.
    """

    commands: ClassVar[Mapping[str, str]] = MappingProxyType(
        {
            "stop": "Stop your running task",
            "status": "What is running and waiting",
            "steer": "Add something to your running task",
            "interrupt": "Serve this now, then carry on",
            "new": "Start the conversation afresh",
            "help": "All of the commands",
        }
    )

    _platform: Platform
    _inbox: Inbox
    _sender: MessageSender
    _replies: Replies

    def __init__(self, plugin: Plugin, make_platform: Callable[[], Platform], settings: ChatSettings) -> None:
        self._plugin, self._make_platform, self._settings = plugin, make_platform, settings
        self._channel, self._incidents = plugin.input_channel(plugin.name), Incidents(plugin)
        self._typing: dict[str, asyncio.Task[None]] = {}
        self._watching: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_WATCHED_PER_ACCOUNT))
        self._refused_at: dict[str, float] = {}  # by account, since its last message that was taken
        self._refusals: set[asyncio.Task[None]] = set()
        self._pause_s = _FIRST_PAUSE_S
        self._is_made = asyncio.Event()
        plugin.output_channel(plugin.name, carries=("text", "file", "image", "audio"))(self._send)
        plugin.task(self._keep_listening)

    @property
    def marks(self) -> Marks:
        """Where the platform notes how far it has read."""
        return Marks(self._plugin.data_dir / "marks.json")

    async def accounts(self) -> dict[str, Sender]:
        """Those that are paired, and whose each is."""
        return await self._channel.accounts()

    def connected(self) -> None:
        """Call this whenever the connection proves to work."""
        self._pause_s = _FIRST_PAUSE_S
        self._plugin.report_health(about="connection")

    async def receive(self, message: Incoming) -> None:
        """Once this returns, the message is safe or ignored, and may be confirmed. To give it again is harmless."""
        may_be_addressed = message.album and self._settings.groups == "mention"  # by another of its parts
        if not (is_heard(message, self._settings) or may_be_addressed):
            return
        message = self._replies.resolved(message)
        if message.text.strip() or message.quoted.strip() or message.attachments:
            await self._inbox.take(message)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Parse each update within this. One that is malformed is reported and skipped."""
        try:
            yield
        except _MALFORMED as error:  # whose words may be private
            self.report("update", f"a malformed update was skipped ({type(error).__name__})")

    def report(self, kind: str, problem: str) -> None:
        """Show a passing problem in the plugin's state for ten minutes, in place of the last of its kind."""
        self._incidents.report(kind, problem)

    async def _keep_listening(self) -> None:
        while True:
            least_s: float = 0
            try:
                if not self._is_made.is_set():
                    await self._make()
                await self._platform.listen(self)
            except Exception as error:
                self._plugin.report_health(f"it is not connected: {words_of(error)}", about="connection")
                least_s = error.retry_after_s if isinstance(error, RateLimitedError) else 0
            await asyncio.sleep(max(least_s, self._pause_s * random.uniform(0.75, 1)))
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)

    async def _make(self) -> None:
        self._platform = await asyncio.to_thread(self._make_platform)
        self._replies = Replies(progress := Marks(self._plugin.data_dir / "progress.json"))
        self._sender = MessageSender(self._platform, progress, self._replies, self._incidents)
        self._inbox = Inbox(
            self._plugin, self._channel, self._platform, self._settings, self._incidents, self._accepted, self._refused
        )
        self._is_made.set()

    async def _send(self, message: Outgoing) -> None:
        """With no account and no group, it goes to the owner."""
        account = message.account or ""
        if not (account or message.group):
            account = next((name for name, sender in (await self.accounts()).items() if sender.is_owner), "")
            if not account:
                raise UndeliverableError("no account of the owner's is paired on this channel; name a recipient")
        await self._is_made.wait()
        await self._sender.deliver(Place(account, message.group, message.thread), message)

    def _refused(self, message: Incoming, cause: str) -> None:
        """A flood gets one answer, or the answers would use up the rate that the service allows for everyone."""
        account, now = message.place.account, time.monotonic()
        if now - self._refused_at.get(account, -_REFUSAL_EVERY_S) >= _REFUSAL_EVERY_S:
            self._refused_at[account] = now
            self._refusals.add(telling := asyncio.create_task(self._tell_of_refusal(message, cause)))
            telling.add_done_callback(self._refusals.discard)

    async def _tell_of_refusal(self, message: Incoming, cause: str) -> None:
        """In private. Only if the service forbids that is it said in the group."""
        which = f'"{message.text[:40]}"' if message.text else "your last message"
        text = f"I could not take {which}, and will take no more until there is room. {cause}"
        notice, place = Outgoing(key=f"refusal of {message.id}", text=text), message.place
        with suppress(ToolError):  # the refusal shows in the plugin's state too
            try:
                await self._sender.deliver(Place(place.account) if place.group else place, notice)
            except UndeliverableError:
                await self._sender.deliver(place, notice)

    def _accepted(self, message: Incoming, message_id: str) -> None:
        self._refused_at.pop(message.place.account, None)
        if message_id not in self._typing:
            self._typing[message_id] = asyncio.create_task(self._show_typing(message, message_id))
            self._typing[message_id].add_done_callback(lambda _: self._typing.pop(message_id))

    async def _show_typing(self, message: Incoming, message_id: str) -> None:
        async with self._watching[message.place.account]:
            await self._watch(message, message_id)

    async def _watch(self, message: Incoming, message_id: str) -> None:
        wait_s, is_shown = _TYPING_AFTER_S, False
        with suppress(KernelError, ValueError):
            while (status := (await self._plugin.status_of(message_id, wait_s=wait_s)).status) in _OPEN:
                wait_s = self._platform.typing_every_s
                if status == "running":
                    is_shown = True
                    await self._try_typing(message, True)
        if is_shown:
            await self._try_typing(message, False)

    async def _try_typing(self, message: Incoming, is_on: bool) -> None:
        with suppress(Exception):  # it is only a courtesy
            await self._platform.show_typing(message, is_on)
