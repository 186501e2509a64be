"""What is kept of each mail: enough to answer in its thread, and to count it against the caps."""

import hashlib
import re
import time
from email.message import Message
from pathlib import Path
from typing import Self

import msgspec

from wakeful_sdk.chat import Marks

from .decoding import readable

FOLDER = "correspondence"

_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")
_REFERENCE_LIMIT, _SUBJECT_LIMIT_CHARS = 10, 200
_MAILS_KEPT, _THREADS_KEPT = 200, 1000  # of each account


class Original(msgspec.Struct, frozen=True):
    """A mail, as a reply refers to it. `ancestors` begins with the first mail of the thread."""

    subject: str
    message_id: str
    ancestors: list[str]

    @classmethod
    def of(cls, headers: Message) -> Self:
        own, references, parents = (
            _MESSAGE_ID.findall(headers.get(name, "")) for name in ("Message-ID", "References", "In-Reply-To")
        )
        ancestors = references or parents[:1]
        del ancestors[1 : 1 - _REFERENCE_LIMIT]
        return cls(readable(headers.get("Subject", ""))[:_SUBJECT_LIMIT_CHARS], own[0] if own else "", ancestors)

    @property
    def thread(self) -> str:
        return digest(self.ancestors[0] if self.ancestors else self.message_id or self.subject)


class MailHistory:
    """The recent mail of one account. Each has its own file, so that nobody can push out another's counts."""

    def __init__(self, folder: Path, account: str) -> None:
        self._marks = Marks(folder / f"{digest(account)}.json")
        self._kept = self._marks.get("kept", {"mails": {}, "threads": {}, "times": []})

    def original(self, mail_id: str) -> Original | None:
        return msgspec.convert(self._kept["mails"].get(mail_id), Original | None)

    def count_in(self, thread: str) -> int:
        return int(self._kept["threads"].get(thread, 0))

    def times_in_last_hour(self) -> list[float]:
        return [at for at in self._kept["times"] if time.time() - at < 3600]

    def add(self, mail_id: str, original: Original) -> None:
        mails = [*self._kept["mails"].items(), (mail_id, msgspec.to_builtins(original))]
        count = self._kept["threads"].pop(original.thread, 0) + 1
        threads = [*self._kept["threads"].items(), (original.thread, count)]
        times = [*self.times_in_last_hour(), time.time()]
        self._kept = {"mails": dict(mails[-_MAILS_KEPT:]), "threads": dict(threads[-_THREADS_KEPT:]), "times": times}
        self._marks.set("kept", self._kept)


def digest(*words: str) -> str:
    return hashlib.sha256("\n".join(words).encode()).hexdigest()[:32]
