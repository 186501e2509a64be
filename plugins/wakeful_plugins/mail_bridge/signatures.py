"""Checks a mail's DKIM signature (RFC 6376), for mail servers whose own verdict cannot be read. All of it blocks."""

from contextlib import suppress
from functools import cache

import dkim  # type: ignore[import-untyped]
import dns.exception
import dns.name
import dns.resolver

from .identity import sender_of

_SIGNATURES_READ, _SIGNATURES_TRIED = 10, 3
_DNS_TIMEOUT_S = 3
_UNREADABLE = (dkim.DKIMException, ValueError, LookupError, TypeError, AssertionError)


class NoAnswerError(Exception):
    """DNS does not answer, so the mail is neither verified nor false."""


class Signatures:
    """Those of a mail's signatures that would prove its From address.

    They are by exactly that domain, and cover the whole body, the sender and the subject. `covering` names more.
    """

    def __init__(self, head: bytes, dns_server: str, covering: tuple[bytes, ...] = ()) -> None:
        self._head, self._dns_server, self._usable = head, dns_server, list[int]()
        self._key_at = cache(self._look_up)
        address, is_unambiguous = sender_of(head)
        for index in range(_SIGNATURES_READ if is_unambiguous else 0):
            with suppress(*_UNREADABLE):
                if not (found := (mail := dkim.DKIM(head)).verify_headerprep(index)):
                    break
                tags, signed, _ = found
                needed = {name.lower() for name, _ in mail.headers} & {b"from", b"subject", *covering}
                is_aligned = tags[b"d"].decode().lower() == address.rpartition("@")[2]
                if is_aligned and tags[b"a"] == b"rsa-sha256" and b"l" not in tags and needed <= set(signed):
                    self._usable.append(index)

    def __bool__(self) -> bool:
        return bool(self._usable)

    def hold(self, whole: bytes | None = None) -> bool:
        """Without the whole mail, only its headers are checked. That tells whether the rest is worth fetching."""
        for index in self._usable[:_SIGNATURES_TRIED]:
            with suppress(*_UNREADABLE):
                tags, signed, headers = (mail := dkim.DKIM(whole or self._head)).verify_headerprep(index)
                if not whole:
                    del tags[b"bh"]
                if mail.verify_sig(tags, signed, headers[index], lambda name, timeout: self._key_at(name)):
                    return True
        return False

    def _look_up(self, name: bytes) -> bytes | None:
        """The library's own look-up takes a server's failure to mean that there is no key."""
        try:
            absolute = dns.name.from_text(name)
        except dns.exception.DNSException:
            return None
        try:
            resolver = dns.resolver.Resolver(configure=not self._dns_server)
            if self._dns_server:
                host, _, port = self._dns_server.partition(":")
                resolver.port, resolver.nameservers = int(port or 53), [host]
            return b"".join(resolver.resolve(absolute, "TXT", lifetime=_DNS_TIMEOUT_S)[0].strings)
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
            return None
        except dns.exception.DNSException as error:
            raise NoAnswerError(type(error).__name__) from None
