"""One IMAP connection, which changes nothing in the mailbox. All of it blocks, so it is used from threads."""

import socket
import ssl
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from imapclient import IMAPClient, exceptions  # type: ignore[import-untyped]

from wakeful_sdk import ToolError

from .settings import Settings

HEADER_LIMIT_BYTES = 256 * 1024
_TIMEOUT_S = 60
_BATCH = 500


class GoneError(Exception):
    """The mail was deleted or moved meanwhile."""


class Mailbox:
    """A read-only IMAP connection to one folder."""

    validity: int
    last_uid: int  # when it was opened

    def __init__(self, settings: Settings, context: ssl.SSLContext) -> None:
        self._settings, self._context = settings, context
        self._imap: Any = None

    def open(self) -> None:
        settings, is_tls = self._settings, self._settings.imap_security == "tls"
        self._imap = imap = IMAPClient(
            settings.imap_host, settings.imap_port or None, ssl=is_tls, ssl_context=self._context, timeout=_TIMEOUT_S
        )
        imap.normalise_times = False
        if settings.imap_security == "starttls":
            imap.starttls(self._context)
        username = settings.username or settings.address
        (imap.login if (username + settings.password).isascii() else imap.plain_login)(username, settings.password)
        if imap.has_capability("ID"):  # NetEase opens no folder without it
            with suppress(exceptions.IMAPClientError):
                imap.id_({"name": "Wakeful"})
        folder = imap.select_folder(settings.folder, readonly=True)
        self.validity = folder[b"UIDVALIDITY"]
        self.last_uid = folder[b"UIDNEXT"] - 1 if b"UIDNEXT" in folder else max(imap.search("ALL"), default=0)

    def close(self) -> None:
        """This does not block, and ends a wait in another thread."""
        if self._imap:
            with suppress(OSError):
                self._imap.socket().shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                self._imap.socket().close()

    @property
    def can_idle(self) -> bool:
        return bool(self._imap.has_capability("IDLE"))

    def idle(self, timeout_s: float) -> None:
        self._imap.idle()
        self._imap.idle_check(timeout_s)
        self._imap.idle_done()

    def uids_after(self, last: int) -> list[int]:
        self._imap.noop()  # a search sees only the mail that the session has been told of
        return sorted(uid for uid in self._imap.search(["UID", f"{last + 1}:*"]) if uid > last)  # `*` always matches

    def uids_since(self, at: float, also_at: Collection[float] = ()) -> list[int]:
        """A move to another server can make old mail arrive anew, so its Date must be recent too."""
        day = (datetime.fromtimestamp(min([at, *also_at]), UTC) - timedelta(days=1)).date()
        uids = sorted(uid for uid in self._imap.search(["SINCE", day, "SENTSINCE", day]) if uid <= self.last_uid)
        return [
            uid
            for start in range(0, len(uids), _BATCH)
            for uid, found in self._imap.fetch(uids[start : start + _BATCH], ["INTERNALDATE"]).items()
            if (arrived_at := found[b"INTERNALDATE"].timestamp()) >= at or arrived_at in also_at
        ]

    def head(self, uid: int) -> tuple[bytes, float]:
        """Its headers, and when it arrived."""
        found = self._fetch(uid, ["INTERNALDATE", f"BODY.PEEK[HEADER]<0.{HEADER_LIMIT_BYTES}>"])
        arrived = found.get(b"INTERNALDATE")
        return _section_of(found, "HEADER"), arrived.timestamp() if arrived else 0

    def structure(self, uid: int) -> Any:
        return self._fetch(uid, ["BODYSTRUCTURE"])[b"BODYSTRUCTURE"]

    def sections(self, uid: int, names: Sequence[str], limit_bytes: int) -> list[bytes]:
        found = self._fetch(uid, [f"BODY.PEEK[{name}]<0.{limit_bytes}>" for name in names]) if names else {}
        return [_section_of(found, name) for name in names]

    def _fetch(self, uid: int, items: list[str]) -> dict[bytes, Any]:
        if not (found := self._imap.fetch([uid], items).get(uid)):
            raise GoneError
        return dict(found)


def _section_of(found: dict[bytes, Any], name: str) -> bytes:
    data = found.get(f"BODY[{name}]<0>".encode()) or found.get(f"BODY[{name}]".encode())
    return data if isinstance(data, bytes) else b""


def is_refusal(error: Exception) -> bool:
    """The server could not give this mail, or gave what cannot be parsed. The connection was not at fault."""
    return isinstance(error, exceptions.IMAPClientError) and not (
        isinstance(error, exceptions.IMAPClientAbortError) or "UNAVAILABLE" in str(error)
    )


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except exceptions.LoginError:
        raise ToolError("the IMAP server refuses the username or password; it may want an app password") from None
    except ssl.SSLCertVerificationError as error:
        raise ToolError(f"the IMAP server's certificate is not trusted: {error.verify_message}") from None
    except (exceptions.IMAPClientError, OSError) as error:
        raise ToolError(f"IMAP failed: {str(error)[:200] or type(error).__name__}") from None
