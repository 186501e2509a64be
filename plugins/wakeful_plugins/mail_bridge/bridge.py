"""Follows the mailbox, and answers over SMTP."""

import asyncio
import ssl
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import msgspec

from wakeful_sdk import Media, ToolError, UndeliverableError
from wakeful_sdk.chat import Attachment, Chat, Passage, Place, Platform

from .admission import MailFilter
from .decoding import unpacked
from .deferred import LIMIT_PER_ACCOUNT, Deferred, DeferredMail
from .identity import UNVERIFIED, is_address
from .mailbox_reader import GoneError, Mailbox, explained, is_refusal
from .sending import SmtpSender, composed, message_id_of
from .settings import Settings
from .threads import FOLDER, MailHistory

_FIRST_WAIT_S = 1.0
_TRIES = 5
_DOWNLOADS_AT_ONCE = 4  # an account has one at a time
_DEFERRED_EVERY_S = 5


class Mail(Platform):
    """Mail as a chat platform."""

    text_limit = 100_000
    answered_by = "reply"
    download_limit_bytes = upload_limit_bytes = 25 * 1024 * 1024

    def __init__(self, settings: Settings, data_dir: Path) -> None:
        self._settings, self._context = settings, verifying_context(settings.ca_certificate)
        self._folder = data_dir / FOLDER
        self._folder.mkdir(exist_ok=True)
        self._mark = f"{settings.folder} of {settings.username or settings.address} at {settings.imap_host}"
        self._deferred = DeferredMail(data_dir / "deferred.json", self._mark)
        self._filter = MailFilter(settings, self._folder, self._deferred)
        self._smtp = SmtpSender(settings, self._context)
        self._refusals = Counter[tuple[int, int]]()
        self._downloading = asyncio.Semaphore(
            _DOWNLOADS_AT_ONCE
        )  # servers allow few connections, and files take memory

    async def listen(self, chat: Chat) -> None:
        with explained(), closing(Mailbox(self._settings, self._context)) as mailbox:
            await asyncio.to_thread(mailbox.open)
            last, read_to = await self._resume(chat, mailbox)
            loops = [self._follow(chat, mailbox, last, read_to), self._serve_deferred(chat, mailbox.validity)]
            tasks = [asyncio.create_task(each) for each in loops]
            try:
                await next(asyncio.as_completed(tasks))
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def send_text(self, to: Place, text: str, choices: Sequence[str], key: str) -> None:
        await self._send(to, text, key)

    async def send_question(self, to: Place, part: Sequence[Passage], choices: Sequence[str], key: str) -> str:
        await self._send(to, "".join(each.plain for each in part), key)
        return message_id_of(self._settings.address, key)

    async def send_file(self, to: Place, media: Media, key: str) -> None:
        await self._send(to, media, key)

    async def download(self, attachment: Attachment) -> bytes:
        async with self._downloading:
            with explained(), closing(Mailbox(self._settings, self._context)) as mailbox:
                return await asyncio.to_thread(self._download, mailbox, attachment)

    async def _follow(self, chat: Chat, mailbox: Mailbox, last: int, read_to: float) -> None:
        wait_s = _FIRST_WAIT_S
        while True:
            for uid in await asyncio.to_thread(mailbox.uids_after, last):
                last, read_to, wait_s = uid, max(read_to, await self._take(chat, mailbox, uid)), _FIRST_WAIT_S
                chat.marks.set(self._mark, (mailbox.validity, last, read_to))
            chat.connected()
            # IDLE can miss a mail that comes just as it begins. That is likeliest in a burst, so look again soon.
            await (asyncio.to_thread(mailbox.idle, wait_s) if mailbox.can_idle else asyncio.sleep(wait_s))
            wait_s = min(2 * wait_s, self._settings.poll_s)

    async def _serve_deferred(self, chat: Chat, validity: int) -> None:
        """On a connection of its own, so that new mail does not wait for it."""
        while True:
            accounts = await chat.accounts() if self._deferred.all() else None
            if accounts is not None:
                self._deferred.keep([each for each in self._deferred.all() if each.wait.account in accounts])
            if due := self._due():
                with closing(Mailbox(self._settings, self._context)) as mailbox:
                    await asyncio.to_thread(mailbox.open)
                    if mailbox.validity != validity:
                        raise ToolError("the folder has been renumbered")
                    for mail in due:
                        await self._take(chat, mailbox, mail.uid, is_deferred=True)
            await asyncio.sleep(_FIRST_WAIT_S if due else _DEFERRED_EVERY_S)

    def _due(self) -> list[Deferred]:
        """The oldest of each account that may go now."""
        history_of, due = cache(partial(MailHistory, self._folder)), dict[str, Deferred]()
        for mail in self._deferred.all():
            account, thread, until = msgspec.structs.astuple(mail.wait)
            if until <= time.time() and not self._filter.cap_on(account, thread, history_of(account)):
                due.setdefault(account, mail)
        return list(due.values())

    async def _resume(self, chat: Chat, mailbox: Mailbox) -> tuple[int, float]:
        """The last UID that was read, and the time of arrival up to which that holds."""
        validity, last, read_to = chat.marks.get(self._mark, (mailbox.validity, mailbox.last_uid, time.time()))
        if validity != mailbox.validity:  # every mail has a new UID, so only its time tells whether it was read
            waiting = {each.arrived_at for each in self._deferred.all()}
            for uid in await asyncio.to_thread(mailbox.uids_since, read_to, waiting):
                read_to = max(read_to, await self._take(chat, mailbox, uid))
            self._deferred.keep([each for each in self._deferred.all() if each.validity == mailbox.validity])
            last = mailbox.last_uid
        chat.marks.set(self._mark, (mailbox.validity, last, read_to))
        return last, read_to

    async def _take(self, chat: Chat, mailbox: Mailbox, uid: int, *, is_deferred: bool = False) -> float:
        """Returns when it arrived, if that is known."""
        wait, arrived_at = None, 0.0
        try:
            if self._refusals[mailbox.validity, uid] >= _TRIES:
                chat.report("update", f"the mail with UID {uid} was skipped, as the IMAP server cannot give it")
            else:
                raw, arrived_at = await asyncio.to_thread(mailbox.head, uid)
                waited_s = max(0, time.time() - arrived_at) if is_deferred else None
                wait = await self._filter.consider(chat, mailbox, uid, raw, waited_s)
        except GoneError:
            pass
        except Exception as error:
            self._refusals[mailbox.validity, uid] += is_refusal(error)
            raise
        if wait and not self._deferred.put(Deferred(mailbox.validity, uid, arrived_at, wait)):
            chat.report("cap", f"a mail from {wait.account} was ignored, as {LIMIT_PER_ACCOUNT:,} of theirs wait")
        if is_deferred and not wait:
            self._deferred.remove(uid)
        return min(arrived_at, time.time())

    def _download(self, mailbox: Mailbox, attachment: Attachment) -> bytes:
        validity, uid, section, encoding = attachment.source.split(" ", 3)
        mailbox.open()
        try:
            if mailbox.validity != int(validity):
                raise GoneError
            # Whatever this would cut off is over the limit by its listed size, and is never asked for.
            [data] = mailbox.sections(int(uid), [section], 4 * self.download_limit_bytes)
        except GoneError:
            raise UndeliverableError("its mail is no longer in the mailbox") from None
        return unpacked(data, encoding)

    async def _send(self, to: Place, content: str | Media, key: str) -> None:
        if to.group or not is_address(address := to.account.removeprefix(UNVERIFIED)):
            raise UndeliverableError("mail goes to one address, such as ada@example.com, and has no groups")
        original = MailHistory(self._folder, to.account).original(to.thread) if to.thread else None
        mail = await asyncio.to_thread(composed, self._settings.address, address, content, key, original)
        await self._smtp.send(address, mail)


def verifying_context(ca_certificate: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cadata=ca_certificate or None)
    except (ssl.SSLError, TypeError, ValueError):
        raise ToolError("ca_certificate is not a certificate in PEM form") from None
