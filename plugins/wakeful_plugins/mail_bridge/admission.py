"""Decides what becomes of one mail."""

import asyncio
import re
from email.message import Message
from email.utils import getaddresses
from pathlib import Path

from wakeful_sdk.chat import Chat, Incoming, Place, RepliedTo

from .automatic import is_automatic, is_unanswerable
from .content import content_of
from .decoding import decoded, headers_of
from .identity import UNVERIFIED, account_of
from .mailbox_reader import HEADER_LIMIT_BYTES, Mailbox
from .sending import is_own
from .settings import Settings
from .threads import MailHistory, Original, digest
from .trimming import said_in

_TEXT_LIMIT_CHARS = 50_000
_BRAKE = re.compile(r"/(stop( all)?|(approve|always|deny) \w+( task)?)", re.IGNORECASE)


class MailFilter:
    """Passes a mail to the chat if its sender, its recipient and the caps allow that."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings, self._folder = settings, folder
        self._agents = {each.removeprefix(UNVERIFIED) for each in settings.agents.lower().replace(",", " ").split()}

    async def consider(self, chat: Chat, mailbox: Mailbox, uid: int, raw: bytes) -> None:
        accounts, message = await chat.accounts(), None
        with chat.reading():
            if len(raw) >= HEADER_LIMIT_BYTES:
                raise ValueError("a second From could hide in the rest of the headers")
            headers = headers_of(raw)
            account = account_of(raw, self._settings.authserv_id)
            address = account.removeprefix(UNVERIFIED)
            if not self._is_answerable(headers, address):
                return
            if account not in accounts:
                if address in accounts:
                    chat.report("unverified", f"a mail from {address} was ignored, as {self._why_unverified()}")
                message = Incoming(id=_id_of(account, headers, raw), place=Place(account), text="…")  # to be listed
            elif account != address and accounts[account].is_owner:
                chat.report("pairing", f"a mail was ignored: anyone can write as {account}, so it cannot be the owner")
            elif accounts[account].is_owner and not self._is_meant_for_us(headers):
                chat.report("recipient", f"a mail of the owner's was ignored, as its To lacks {self._settings.address}")
            else:
                message = await asyncio.to_thread(_read, mailbox, uid, account, headers, raw, self._settings.address)
        if message and (account not in accounts or self._count(chat, message, Original.of(headers))):
            await chat.receive(message)

    def _is_answerable(self, headers: Message, address: str) -> bool:
        if address == self._settings.address.lower() or is_unanswerable(headers, address):
            return False
        return address in self._agents or not is_automatic(headers)

    def _is_meant_for_us(self, headers: Message) -> bool:
        """Whoever the owner has ever written to holds a signed mail, and could send it on. Its To is signed too."""
        fields = [str(each) for each in headers.get_all("To", [])]
        return len(fields) == 1 and self._settings.address.lower() in [to.lower() for _, to in getaddresses(fields)]

    def _why_unverified(self) -> str:
        server = self._settings.authserv_id
        return f"{server} did not verify it" if server else "authserv_id is not set"

    def _count(self, chat: Chat, message: Incoming, original: Original) -> bool:
        """Whether it is within the caps. People have one too, since some autoresponders do not mark their mail."""
        settings, account = self._settings, message.place.account
        history = MailHistory(self._folder, account)
        if history.original(message.id):  # it was counted before a crash
            return True
        is_agent = account.removeprefix(UNVERIFIED) in self._agents
        hourly = "agent_mails_per_hour" if is_agent else "mails_per_hour"
        if is_agent and history.count_in(original.thread) >= settings.agent_mails_per_thread:
            cap = "agent_mails_per_thread"
        elif len(history.times_in_last_hour()) >= getattr(settings, hourly) and (
            is_agent or not _BRAKE.fullmatch(message.text)
        ):
            cap = hourly
        else:
            history.add(message.id, original)
            return True
        chat.report("cap", f"a mail from {account} was ignored, as it is over {cap}")
        return False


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
