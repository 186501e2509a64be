"""Gets messages into Wakeful's journal. Those that take a while wait on the disk, so that none holds up a /stop."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from wakeful_protocol.media import Media
from wakeful_sdk._api.options import InjectionOptions
from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._api.requests import InputChannel
from wakeful_sdk._errors import KernelError, ToolError, UndeliverableError
from wakeful_sdk._helpers.disk import write_whole
from wakeful_sdk._helpers.text import encodable
from wakeful_sdk.chat._health import Incidents, words_of
from wakeful_sdk.chat._platform import Attachment, ChatService, Incoming
from wakeful_sdk.chat._settings import ChatSettings
from wakeful_sdk.chat._transcription import transcribe

_ATTACHMENT_LIMIT = 10
_MEDIA_LIMIT_BYTES = 50 * 1024 * 1024
_DOWNLOAD_TIMEOUT_S = 120
_DOWNLOAD_PAUSES_S = (1, 5)
_LONGEST_PAUSE_S = 60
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
    ) -> None:
        self._plugin, self._channel, self._platform, self._settings = plugin, channel, platform, settings
        self._incidents, self._on_accepted = incidents, on_accepted
        self._folder = plugin.data_dir / "waiting"
        self._folder.mkdir(exist_ok=True)
        self._lines: dict[str, list[Path]] = {}  # by conversation
        self._stopped: set[Path] = set()
        self._workers: set[asyncio.Task[None]] = set()
        for path in sorted(self._folder.glob("[0-9]*.json")):
            with suppress(msgspec.DecodeError):
                self._line_up(_read(path), path)

    async def take(self, message: Incoming) -> None:
        message = _encodable(message)
        if _BARE_COMMAND.fullmatch(message.text):  # a mail's signature may bring a logo
            message = msgspec.structs.replace(message, attachments=[], quoted="")
        if _STOP_ALL.fullmatch(message.text):
            self._stop_waiting(message)
        if message.attachments and message.place.account not in await self._channel.accounts():
            message = msgspec.structs.replace(message, text="…", attachments=[])  # nothing of a stranger's is fetched
        is_next = message.text.lstrip().startswith("/") or _conversation_of(message) not in self._lines
        if is_next and not message.attachments and await self._offer(message, _Input(message.text, message.quoted)):
            return
        write_whole(path := self._folder / f"{time.time_ns():020}.json", msgspec.json.encode(message))
        self._line_up(message, path)

    def _stop_waiting(self, stop: Incoming) -> None:
        for path in self._lines.get(_conversation_of(stop), ()):
            if _read(path).place.account == stop.place.account:
                self._stopped.add(path)

    def _line_up(self, message: Incoming, path: Path) -> None:
        line = self._lines.setdefault(conversation := _conversation_of(message), [])
        line.append(path)
        if len(line) == 1:
            self._workers.add(worker := asyncio.create_task(self._work_through(conversation)))
            worker.add_done_callback(self._workers.discard)

    async def _work_through(self, conversation: str) -> None:
        line = self._lines[conversation]
        try:
            while line:
                await self._hand_over(line[0])
                self._stopped.discard(line[0])
                line.pop(0).unlink(missing_ok=True)
        finally:
            del self._lines[conversation]

    async def _hand_over(self, path: Path) -> None:
        if await self._is_known(message := _read(path)):
            return
        stopped, pause_s = _Input("(a message that was stopped)", answer="Stopped."), 0.5
        unpacked = stopped if path in self._stopped else await self._unpacked(message)
        while not await self._offer(message, stopped if path in self._stopped else unpacked):
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            await asyncio.sleep(pause_s)

    async def _offer(self, message: Incoming, given: _Input) -> bool:
        """Whether it is done with."""
        account, group, thread = msgspec.structs.astuple(message.place)
        try:
            options = InjectionOptions(id=message.id, media=given.media, quoted=given.quoted)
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
        except KernelError as error:
            self._incidents.report("message", f"a message from {account} is waiting: {error}")
            return False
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


def _read(path: Path) -> Incoming:
    return msgspec.json.decode(path.read_bytes(), type=Incoming)


def _encodable(message: Incoming) -> Incoming:
    attachments = [
        msgspec.structs.replace(each, name=encodable(each.name), mime=encodable(each.mime))
        for each in message.attachments
    ]
    text, quoted = encodable(message.text), encodable(message.quoted)
    return msgspec.structs.replace(message, text=text, quoted=quoted, attachments=attachments)


def _conversation_of(message: Incoming) -> str:
    return f"group {message.place.group}" if message.place.group else message.place.account
