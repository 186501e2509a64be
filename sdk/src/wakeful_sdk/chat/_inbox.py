"""Gets messages into Wakeful's journal.

Those that take a while wait on the disk, in a line for each sender and conversation. So none holds up a command, or
another person.
"""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec

from wakeful_protocol.media import Media
from wakeful_sdk._api.options import InjectionOptions
from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._api.requests import InputChannel
from wakeful_sdk._errors import KernelError, QueueFullError, ToolError, UndeliverableError
from wakeful_sdk._helpers.disk import write_whole
from wakeful_sdk._helpers.text import encodable
from wakeful_sdk.chat._health import Incidents, words_of
from wakeful_sdk.chat._marks import Marks
from wakeful_sdk.chat._platform import Attachment, ChatService, Incoming, Place, Thread
from wakeful_sdk.chat._settings import ChatSettings
from wakeful_sdk.chat._threads import KnownThreads, introduced, title_of
from wakeful_sdk.chat._transcription import transcribe

_ATTACHMENT_LIMIT = 10
_MEDIA_LIMIT_BYTES = 50 * 1024 * 1024
_DOWNLOAD_TIMEOUT_S = 120
_DOWNLOAD_PAUSES_S = (1, 5)
_LONGEST_PAUSE_S = 60
_THREAD_TIMEOUT_S = 15
_ALBUM_PAUSE_S = 1
_BARE_COMMAND = re.compile(
    r"\s*/(stop|status|new|help|undo|approve|always|deny)(@\w+)?( \w+( task)?)?\s*", re.IGNORECASE
)
_MIME = re.compile(r"[A-Za-z-]{1,20}/[\w.+-]{1,100}", re.ASCII)
_STOP_ALL = re.compile(r"\s*/stop(@\w+)? +all\s*", re.IGNORECASE)


class _Input(NamedTuple):
    text: str
    quoted: str = ""
    media: tuple[Media, ...] = ()
    answer: str = ""  # if no model need be asked


class Inbox:
    """Turns a chat service's messages into inputs, with their attachments fetched and transcribed."""

    def __init__(
        self,
        plugin: Plugin,
        channel: InputChannel,
        platform: ChatService,
        settings: ChatSettings,
        incidents: Incidents,
        on_accepted: Callable[[Incoming, str], None],
        on_refused: Callable[[Incoming, str], None],
    ) -> None:
        self._plugin, self._channel, self._platform, self._settings = plugin, channel, platform, settings
        self._incidents, self._on_accepted, self._on_refused = incidents, on_accepted, on_refused
        self._threads = KnownThreads(Marks(plugin.data_dir / "threads.json"))
        self._folder = plugin.data_dir / "waiting"
        self._folder.mkdir(exist_ok=True)
        self._lines: dict[Place, list[Path]] = {}
        self._stopped: set[Path] = set()
        self._workers: set[asyncio.Task[None]] = set()
        for path in sorted(self._folder.glob("[0-9]*.json")):
            with suppress(msgspec.DecodeError):
                self._line_up(_read(path), path)

    async def take(self, message: Incoming) -> None:
        message = _encodable(message)
        if _BARE_COMMAND.fullmatch(message.text):  # a mail's signature may bring a logo
            message = msgspec.structs.replace(message, attachments=[], quoted="", album="")
        if _STOP_ALL.fullmatch(message.text):
            self._stop_waiting(message)
        is_slow = bool(message.attachments or message.album) or self._threads.is_new(message)
        if is_slow and message.place.account not in await self._channel.accounts():
            if not is_heard(message, self._settings):
                return
            message = Incoming(id=message.id, place=message.place, text="…", is_addressed=True)
            is_slow = False  # nothing of a stranger's is fetched
        is_next = message.text.lstrip().startswith("/") or _line_of(message) not in self._lines
        if is_next and not is_slow and await self._offer(message, _Input(message.text, message.quoted)):
            return
        write_whole(path := self._folder / f"{time.time_ns():020}.json", msgspec.json.encode(message))
        self._line_up(message, path)

    def _stop_waiting(self, stop: Incoming) -> None:
        for place, line in self._lines.items():
            if (place.account, place.group) == (stop.place.account, stop.place.group):
                self._stopped.update(line)

    def _line_up(self, message: Incoming, path: Path) -> None:
        line = self._lines.setdefault(place := _line_of(message), [])
        line.append(path)
        if len(line) == 1:
            self._workers.add(worker := asyncio.create_task(self._work_through(place)))
            worker.add_done_callback(self._workers.discard)

    async def _work_through(self, place: Place) -> None:
        line = self._lines[place]
        try:
            while line:
                parts = await _first_in(line)
                await self._hand_over(_joined(parts), line[0])
                for path in reversed(line[: len(parts)]):  # the first goes last, since it has the id
                    path.unlink(missing_ok=True)
                    self._stopped.discard(path)
                del line[: len(parts)]
        finally:
            del self._lines[place]

    async def _hand_over(self, message: Incoming, path: Path) -> None:
        if not is_heard(message, self._settings) or await self._is_known(message):
            return
        stopped, pause_s = _Input("(a message that was stopped)", answer="Stopped."), 0.5
        if self._threads.is_new(message):
            message = introduced(message, await self._thread_of(message))
        unpacked = stopped if path in self._stopped else await self._unpacked(message)
        while not await self._offer(message, stopped if path in self._stopped else unpacked):
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            await asyncio.sleep(pause_s)

    async def _thread_of(self, message: Incoming) -> Thread:
        try:
            return await asyncio.wait_for(self._platform.read_thread(message), _THREAD_TIMEOUT_S)
        except Exception as error:
            self._incidents.report("thread", f"the start of a thread could not be read: {words_of(error)}")
            return message.thread or Thread()

    async def _offer(self, message: Incoming, given: _Input) -> bool:
        """Whether it is done with."""
        account, group, thread = msgspec.structs.astuple(message.place)
        try:
            options = InjectionOptions(id=message.id, media=given.media, quoted=given.quoted)
            if (title := title_of(message)) is not None:
                options["topic"] = title
            if given.answer:
                options["answer"] = given.answer
            accepted = await self._channel.inject(given.text, account=account, group=group, thread=thread, **options)
        except PermissionError:
            return True
        except ValueError as error:
            if await self._is_known(message):  # it has been edited since
                return True
            self._incidents.report("message", f"a message from {account} was refused: {error}")
            refusal = _Input("(a message that was refused)", answer=str(error))
            return bool(given.answer) or await self._offer(message, refusal)
        except QueueFullError as error:
            self._incidents.report("queue", f"a message from {account} was refused: {error}")
            self._on_refused(message, str(error))
            return True
        except KernelError as error:
            self._incidents.report("message", f"a message from {account} is waiting: {error}")
            return False
        if not given.answer:
            self._threads.note(message)
        self._on_accepted(message, accepted)
        return True

    async def _is_known(self, message: Incoming) -> bool:
        try:
            return bool(await self._plugin.status_of(f"{self._channel.name}:{message.id}"))
        except (ValueError, KernelError):
            return False

    async def _unpacked(self, message: Incoming) -> _Input:
        """A file's name is outside text, since the sender need not have chosen it."""
        spoken, media, refusals = [], list[Media](), []
        for number, attachment in enumerate(message.attachments):
            try:
                if number == _ATTACHMENT_LIMIT:
                    refusals.append(f"I can take only {_ATTACHMENT_LIMIT} files at once, so the rest were left out.")
                    break
                if attachment.is_voice:
                    spoken.append(await self._heard(attachment, message))
                else:
                    media.append(await self._fetched(attachment, sum(len(each.data) for each in media)))
            except Exception as error:
                which = f"file {number + 1}" if len(message.attachments) > 1 else "that file"
                what = "that voice note" if attachment.is_voice else which
                refusals.append(f"I could not take {what}: {words_of(error)}.")
                self._incidents.report(
                    "attachment", f"an attachment from {message.place.account} was not taken: {words_of(error)}"
                )
        names = [f"(file: {each.name})" for each in media if not each.mime.startswith("image/")]
        said = [each for each in (message.text.strip(), *spoken) if each]
        if not (said or media or message.quoted):
            return _Input("(an attachment that was not taken)", answer=" ".join(refusals))
        text = "\n".join([*said, *(f"(Tell the sender: {each})" for each in refusals)])
        return _Input(text, "\n".join([message.quoted, *names]).strip(), tuple(media))

    async def _heard(self, attachment: Attachment, message: Incoming) -> str:
        if not self._settings.transcription_url:
            raise ToolError("the owner has not set up transcription, so please type it")
        voice = await self._fetched(attachment)
        sender = (await self._channel.accounts()).get(message.place.account)
        if not (text := await transcribe(self._plugin, voice, self._settings, sender)):
            raise ToolError("no words could be heard in it")
        return f"(spoken) {encodable(text)}"

    async def _fetched(self, attachment: Attachment, taken_bytes: int = 0) -> Media:
        self._check_size(attachment.size_bytes, taken_bytes)
        try:
            data = await self._download(attachment)
        except TimeoutError:
            raise ToolError("downloading it took too long") from None
        self._check_size(len(data), taken_bytes)
        mime = attachment.mime.partition(";")[0].strip()  # it goes into the text, so it must be no more than a type
        return Media(data, mime if _MIME.fullmatch(mime) else "application/octet-stream", attachment.name[:200])

    def _check_size(self, size_bytes: int, taken_bytes: int) -> None:
        if size_bytes > (limit_bytes := min(_MEDIA_LIMIT_BYTES, self._platform.download_limit_bytes)):
            raise ToolError(f"it is over the limit of {limit_bytes / 2**20:.0f} MiB")
        if size_bytes + taken_bytes > _MEDIA_LIMIT_BYTES:
            raise ToolError(f"the files of one message may have {_MEDIA_LIMIT_BYTES >> 20} MiB together")

    async def _download(self, attachment: Attachment) -> bytes:
        for pause_s in _DOWNLOAD_PAUSES_S:
            try:
                return await asyncio.wait_for(self._platform.download(attachment), _DOWNLOAD_TIMEOUT_S)
            except (UndeliverableError, TimeoutError):
                raise
            except Exception:
                await asyncio.sleep(pause_s)
        return await asyncio.wait_for(self._platform.download(attachment), _DOWNLOAD_TIMEOUT_S)


def is_heard(message: Incoming, settings: ChatSettings) -> bool:
    return not message.place.group or {"all": True, "mention": message.is_addressed, "off": False}[settings.groups]


async def _first_in(line: list[Path]) -> list[Incoming]:
    """The parts of its first message. Nothing says how many an album has, so it ends when no more come."""
    first, count = _read(line[0]), 0
    if not first.album:
        return [first]
    while True:
        parts = list(takewhile(lambda each: each.album == first.album, map(_read, line)))
        if len(parts) == count or len(parts) < len(line):
            return parts
        count = len(parts)
        await asyncio.sleep(_ALBUM_PAUSE_S)


def _joined(parts: list[Incoming]) -> Incoming:
    parts = list({each.id: each for each in parts}.values())  # one may have come twice
    return msgspec.structs.replace(
        parts[0],
        text="\n".join(each.text for each in parts if each.text),
        quoted="\n".join(dict.fromkeys(each.quoted for each in parts if each.quoted)),
        attachments=[file for each in parts for file in each.attachments],
        is_addressed=any(each.is_addressed for each in parts),
    )


def _read(path: Path) -> Incoming:
    return msgspec.json.decode(path.read_bytes(), type=Incoming)


def _encodable(message: Incoming) -> Incoming:
    attachments = [
        msgspec.structs.replace(each, name=encodable(each.name), mime=encodable(each.mime))
        for each in message.attachments
    ]
    text, quoted = encodable(message.text), encodable(message.quoted)
    thread = message.thread
    if thread:
        thread = msgspec.structs.replace(thread, title=encodable(thread.title), opening=encodable(thread.opening))
    return msgspec.structs.replace(message, text=text, quoted=quoted, attachments=attachments, thread=thread)


def _line_of(message: Incoming) -> Place:
    return message.place if message.thread else Place(message.place.account, message.place.group)
