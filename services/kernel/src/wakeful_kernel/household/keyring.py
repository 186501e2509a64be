"""The credentials behind each conversation's placeholders, sealed in the store."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress

import msgspec
from msgspec import Struct

from wakeful_common.errors import WakefulError
from wakeful_common.masking import KnownSecrets, Secret
from wakeful_common.vault import Vault
from wakeful_kernel.state.records import Records

LIFETIME_S = 7 * 24 * 3600
CONVERSATION_LIMIT = 64  # of pasted ones, and as many again that tools have read, so that those push none out
TOTAL_LIMIT = 4096
_TAG_CHARS = 12

# No space, colon or equals sign: it has to pass as part of a URL, and must not look like an assignment.
PLACEHOLDER = re.compile(rf"\[secret\.([a-z-]{{1,30}})\.([0-9a-f]{{{_TAG_CHARS}}})\]")


class HeldSecret(Struct, frozen=True):
    audience: str
    kind: str
    sealed: str
    is_pasted: bool
    at: float  # when it was last seen or used


class Keyring:
    """Holds the secrets that each conversation has seen, by their placeholders."""

    def __init__(self, records: Records[HeldSecret], vault: Vault, clock: Callable[[], float]) -> None:
        self._records, self._vault, self._clock = records, vault, clock
        self._audiences = {held.audience for held in records.values()}
        self._opened: dict[str, KnownSecrets] = {}  # by audience
        self._nothing = KnownSecrets()

    def placeholder_for(self, audience: str, secret: Secret) -> str:
        """Keyed, so that it is no help in guessing a password, and differs between conversations."""
        tag = self._tag(audience, secret.value)
        held = self._records.get(tag)
        return f"[secret.{held.kind if held else secret.kind}.{tag}]"

    def known_to(self, audience: str) -> KnownSecrets:
        if audience not in self._audiences:
            return self._nothing
        if audience not in self._opened:
            self._opened[audience] = known = KnownSecrets()
            known.add(filter(None, (self._open(held) for held in self._records.values() if held.audience == audience)))
        return self._opened[audience]

    def secret_behind(self, audience: str, placeholder: str) -> Secret | None:
        match = PLACEHOLDER.fullmatch(placeholder)
        held = self._records.get(match[2]) if match else None
        if match and held and (held.audience, held.kind) == (audience, match[1]) and not self._has_expired(held):
            return self._open(held)
        return None

    def keep(self, audience: str, secrets: Collection[Secret], is_pasted: bool) -> None:
        """Queues its writes, so they land with the write that is queued beside them."""
        for secret in secrets:
            if held := self._records.get(tag := self._tag(audience, secret.value)):
                held = msgspec.structs.replace(held, is_pasted=held.is_pasted or is_pasted, at=self._clock())
            else:
                held = HeldSecret(
                    audience, secret.kind, self._vault.seal(secret.value.encode()), is_pasted, self._clock()
                )
                self._opened.pop(audience, None)
            self._records.put(tag, held)
        if secrets:
            self.sweep()

    def erase(self, audience: str) -> None:
        for tag in [tag for tag, held in self._records.items() if held.audience == audience]:
            self._drop(tag)

    def sweep(self) -> None:
        counts: dict[tuple[str, bool], int] = {}
        for tag, held in sorted(self._records.items(), key=lambda pair: -pair[1].at):
            quota = (held.audience, held.is_pasted)
            counts[quota] = counts.get(quota, 0) + 1
            if self._has_expired(held) or counts[quota] > CONVERSATION_LIMIT:
                self._drop(tag)
        if (excess := len(self._records) - TOTAL_LIMIT) > 0:
            by_worth = sorted(self._records, key=lambda tag: (self._records[tag].is_pasted, self._records[tag].at))
            for tag in by_worth[:excess]:
                self._drop(tag)
        self._audiences = {held.audience for held in self._records.values()}

    def _drop(self, tag: str) -> None:
        self._opened.pop(self._records[tag].audience, None)
        self._records.delete(tag)

    def _tag(self, audience: str, value: str) -> str:
        return self._vault.digest(msgspec.json.encode([audience, value]))[:_TAG_CHARS]

    def _has_expired(self, held: HeldSecret) -> bool:
        return held.at + LIFETIME_S <= self._clock()

    def _open(self, held: HeldSecret) -> Secret | None:
        with suppress(WakefulError):  # the encryption key has changed
            return Secret(held.kind, self._vault.open(held.sealed).decode())
        return None
