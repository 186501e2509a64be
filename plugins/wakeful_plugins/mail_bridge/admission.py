"""Decides what becomes of one mail."""

import asyncio
import re
import time
from email.message import Message
from email.utils import getaddresses
from pathlib import Path

from wakeful_sdk.chat import Chat, Incoming, Place, RepliedTo

from .automatic import is_automatic, is_unanswerable
from .content import content_of
from .decoding import decoded, headers_of
from .deferred import DeferredMail, Wait
from .identity import UNVERIFIED, account_of
from .mailbox_reader import HEADER_LIMIT_BYTES, Mailbox
from .sending import is_own
from .settings import Settings
from .signatures import NoAnswerError, Signatures
from .threads import MailHistory, Original, digest
from .trimming import said_in

_TEXT_LIMIT_CHARS = 50_000
_QUICK_LIMIT_BYTES, _SIGNED_LIMIT_BYTES = 1024 * 1024, 80 * 1024 * 1024
_LONGEST_PAUSE_S, _DNS_PATIENCE_S = 600, 86_400
_BRAKE = re.compile(r"/(stop( all)?|(approve|always|deny) \w+( task)?)", re.IGNORECASE)


class MailFilter:
    """Passes a mail to the chat if its sender, its recipient and the caps allow that."""

    def __init__(self, settings: Settings, folder: Path, deferred: DeferredMail) -> None:
        self._settings, self._folder, self._deferred = settings, folder, deferred
        self._agents = {each.removeprefix(UNVERIFIED) for each in settings.agents.lower().replace(",", " ").split()}

    async def consider(
        self, chat: Chat, mailbox: Mailbox, uid: int, raw: bytes, waited_s: float | None = None
    ) -> Wait | None:
        """Gives what it must wait for, unless it is done with. `waited_s` is None unless it was deferred."""
        accounts, message = await chat.accounts(), None
        with chat.reading():
            if len(raw) >= HEADER_LIMIT_BYTES:
                raise ValueError("a second From could hide in the rest of the headers")
            headers = headers_of(raw)
            account = account_of(raw, self._settings.authserv_id)
            address, original = account.removeprefix(UNVERIFIED), Original.of(headers)
            if not self._is_answerable(headers, address):
                return None
            if account != address and address in accounts:
                covering = (b"to",) if accounts[address].is_owner else ()
                signatures = Signatures(raw, self._settings.dns_server, covering)
                if (is_signed := await self._is_signed(chat, signatures, mailbox, uid, waited_s)) is None:
                    return Wait(address, original.thread, time.time() + min(waited_s or 0, _LONGEST_PAUSE_S))
                account = address if is_signed else account
            elif account != address and account not in accounts and Signatures(raw, self._settings.dns_server):
                account = address  # it is only listed, under the name that will work once it is paired
            if account not in accounts:
                if address in accounts:
                    chat.report("unverified", f"a mail from {address} was ignored, as {self._why_unverified()}")
                message = Incoming(id=_id_of(account, headers, raw), place=Place(account), text="…")  # to be listed
            elif not accounts[account].is_owner or self._is_owners_word(chat, account, headers):
                message = await asyncio.to_thread(_read, mailbox, uid, account, headers, raw, self._settings.address)
        return await self._pass_on(chat, message, original, account in accounts) if message else None

    def cap_on(self, account: str, thread: str, history: MailHistory) -> str | None:
        """The setting that has no room. People have a cap too, since some autoresponders do not mark their mail."""
        settings, is_agent = self._settings, account.removeprefix(UNVERIFIED) in self._agents
        if is_agent and history.count_in(thread) >= settings.agent_mails_per_thread:
            return "agent_mails_per_thread"
        hourly = "agent_mails_per_hour" if is_agent else "mails_per_hour"
        return hourly if len(history.times_in_last_hour()) >= getattr(settings, hourly) else None

    async def _pass_on(self, chat: Chat, message: Incoming, original: Original, is_paired: bool) -> Wait | None:
        if is_paired and not self._count(chat, message, original):
            return Wait(message.place.account, original.thread)
        await chat.receive(message)
        return None

    async def _is_signed(
        self, chat: Chat, signatures: Signatures, mailbox: Mailbox, uid: int, waited_s: float | None
    ) -> bool | None:
        """None if that cannot be told now."""
        try:
            if not await asyncio.to_thread(signatures.hold):
                return False
            limit_bytes = _QUICK_LIMIT_BYTES if waited_s is None else _SIGNED_LIMIT_BYTES
            [whole] = await asyncio.to_thread(mailbox.sections, uid, [""], limit_bytes)
            if len(whole) >= limit_bytes:
                return None if waited_s is None else False
            return bool(whole) and await asyncio.to_thread(signatures.hold, whole)
        except NoAnswerError as error:
            chat.report("dns", f"a mail waits, as DNS does not give the key for its signature ({error})")
            return None if (waited_s or 0) < _DNS_PATIENCE_S else False

    def _is_answerable(self, headers: Message, address: str) -> bool:
        if address == self._settings.address.lower() or is_unanswerable(headers, address):
            return False
        return address in self._agents or not is_automatic(headers)

    def _is_owners_word(self, chat: Chat, account: str, headers: Message) -> bool:
        if account.startswith(UNVERIFIED):
            chat.report("pairing", f"a mail was ignored: anyone can write as {account}, so it cannot be the owner")
            return False
        if not (is_for_us := self._is_meant_for_us(headers)):
            chat.report("recipient", f"a mail of the owner's was ignored, as its To lacks {self._settings.address}")
        return is_for_us

    def _is_meant_for_us(self, headers: Message) -> bool:
        """Whoever the owner has ever written to holds a signed mail, and could send it on. Its To is signed too."""
        fields = [str(each) for each in headers.get_all("To", [])]
        return len(fields) == 1 and self._settings.address.lower() in [to.lower() for _, to in getaddresses(fields)]

    def _why_unverified(self) -> str:
        server = self._settings.authserv_id
        return "it has no valid DKIM signature" + (f", and {server} did not verify it" if server else "")

    def _count(self, chat: Chat, message: Incoming, original: Original) -> bool:
        """Whether it is within the caps."""
        account = message.place.account
        history = MailHistory(self._folder, account)
        if history.original(message.id):  # it was counted before a crash
            return True
        cap = self.cap_on(account, original.thread, history)
        if cap and not (cap == "mails_per_hour" and _BRAKE.fullmatch(message.text)):
            chat.report("cap", f"a mail from {account} waits, as it is over {cap}")
            return False
        history.add(message.id, original)
        if message.text.lower() == "/stop all":
            self._deferred.keep([each for each in self._deferred.all() if each.wait.account != account])
        return True


def _read(mailbox: Mailbox, uid: int, account: str, headers: Message, raw: bytes, own_address: str) -> Incoming:
    body, note, attachments = content_of(mailbox, uid, headers)
    original, mail_id = Original.of(headers), _id_of(account, headers, raw)
    parent = original.ancestors[-1] if original.ancestors else ""
    said = said_in(
        body,
        original.subject,
        has_parent=bool(parent),
        answers_agent=is_own(parent, own_address),
        has_attached_mail=any(each.mime == "message/rfc822" for each in attachments),
    )
    text, quoted = map(_cut_off, said)
    if note := note or decoded(raw).note:
        if text and not text.startswith("/"):  # a command would take it as its own
            text = f"{text}\n[{note}]"
        elif quoted:
            quoted = f"{quoted}\n[{note}]"
    return Incoming(
        id=mail_id,
        place=Place(account, thread=mail_id),
        text=text,
        attachments=attachments,
        quoted=quoted,
        reply_to=RepliedTo(id=parent) if parent else None,
    )


def _cut_off(text: str) -> str:
    is_long = len(text) > _TEXT_LIMIT_CHARS
    return f"{text[:_TEXT_LIMIT_CHARS]}\n(The rest of this mail was cut off.)" if is_long else text


def _id_of(account: str, headers: Message, raw: bytes) -> str:
    """Not its UID, which can change. The account is in it, so that nobody can use up another's id."""
    return digest(account, headers.get("Message-ID", "").strip() or raw.hex(), headers.get("Date", "").strip())
