"""The mail that waits in the mailbox: it is over a cap, or its signature takes a while to check."""

from pathlib import Path

import msgspec

from wakeful_sdk.chat import Marks

LIMIT_PER_ACCOUNT = 1000


class Wait(msgspec.Struct, frozen=True):
    """It lasts until that time, and until the account's caps have room for a mail in that thread."""

    account: str
    thread: str
    until: float = 0


class Deferred(msgspec.Struct, frozen=True):
    validity: int
    uid: int
    arrived_at: float  # by which it is found if the folder is renumbered
    wait: Wait


class DeferredMail:
    """Those of one folder, oldest first. Nothing of their text is kept."""

    def __init__(self, path: Path, folder: str) -> None:
        self._marks, self._folder = Marks(path), folder

    def all(self) -> list[Deferred]:
        return msgspec.convert(self._marks.get(self._folder, []), list[Deferred])

    def put(self, mail: Deferred) -> bool:
        """Whether there was room."""
        others = [each for each in self.all() if (each.validity, each.uid) != (mail.validity, mail.uid)]
        if has_room := sum(each.wait.account == mail.wait.account for each in others) < LIMIT_PER_ACCOUNT:
            self.keep(sorted([*others, mail], key=lambda each: each.uid))
        return has_room

    def remove(self, uid: int) -> None:
        self.keep([each for each in self.all() if each.uid != uid])

    def keep(self, mails: list[Deferred]) -> None:
        self._marks.set(self._folder, msgspec.to_builtins(mails) or None)
