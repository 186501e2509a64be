"""Swaps credentials for placeholders on their way in, and back for a call that the owner has approved."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from wakeful_common.errors import NotFoundError
from wakeful_common.masking import MASK, KnownSecrets, Secret, mask, substitute
from wakeful_common.messages import audience_of
from wakeful_common.secret_shapes import OWN
from wakeful_common.telemetry.logs import withheld
from wakeful_common.vault import Vault
from wakeful_kernel.household.keyring import PLACEHOLDER, Keyring
from wakeful_sdk import Sender

PASS_LIMIT = 32  # the credentials of one input or result that get a placeholder. The rest are masked.
VALUE_LIMIT_CHARS = 16 * 1024
_INLINE_LIMIT_CHARS = 64 * 1024


class SecretScan:
    """Filters the texts of one input or one result. Nothing is stored until `keep`."""

    def __init__(self, keyring: Keyring, own: KnownSecrets, audience: str, is_pasted: bool) -> None:
        self._keyring, self._own, self._audience, self._is_pasted = keyring, own, audience, is_pasted
        self._caught: dict[str, tuple[Secret, str]] = {}  # by value, with its placeholder
        self._known = [own, keyring.known_to(audience)]
        self.has_caught = False

    def text(self, text: str) -> str:
        return substitute(text, self._known, self._stand_in)

    async def texts(self, texts: list[str]) -> list[str]:
        """What one of them marks as a credential is taken out of the others too."""
        is_short = sum(map(len, texts)) <= _INLINE_LIMIT_CHARS
        return self._texts(texts) if is_short else await asyncio.to_thread(self._texts, texts)

    def _texts(self, texts: list[str]) -> list[str]:
        filtered = [self.text(text) for text in texts]
        if len(texts) == 1 or not self._caught:
            return filtered
        self._known.append(caught := KnownSecrets())
        caught.add(secret for secret, _ in self._caught.values())
        return [self.text(text) for text in texts]

    def data(self, value: Any) -> Any:
        """The strings in a JSON value."""
        if isinstance(value, dict):
            return {self.text(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def keep(self) -> None:
        self._keyring.keep(self._audience, [secret for secret, _ in self._caught.values()], self._is_pasted)

    def _stand_in(self, secret: Secret) -> str:
        self.has_caught = True
        if secret.kind == OWN:
            return MASK
        if secret.value not in self._caught:
            if len(self._caught) >= PASS_LIMIT or len(secret.value) > VALUE_LIMIT_CHARS:
                return MASK
            self._caught[secret.value] = secret, self._keyring.placeholder_for(self._audience, secret)
        return self._caught[secret.value][1]


class SecretFilter:
    """Takes Wakeful's own secrets, and a conversation's, out of text."""

    def __init__(self, keyring: Keyring, vault: Vault, configured: Iterable[str]) -> None:
        self._keyring, self._vault, self._own = keyring, vault, KnownSecrets(configured)

    def add_configured(self, values: list[str]) -> None:
        self._own.add_own(values)
        withheld.configured.add_own(values)

    def scan(self, sender: Sender) -> SecretScan:
        """For an input."""
        return SecretScan(self._keyring, self._own, audience_of(sender), is_pasted=True)

    async def filtered(self, sender: Sender, text: str) -> str:
        """For what a tool or a command returns. What it holds lands before any later write."""
        scan = SecretScan(self._keyring, self._own, audience_of(sender), is_pasted=False)
        [text] = await scan.texts([text])
        scan.keep()
        return text

    def masked(self, sender: Sender, text: str) -> str:
        """For text that leads to no tool call, and so needs no way back."""
        return self.masker(audience_of(sender))(text)

    def masker(self, audience: str) -> Callable[[str], str]:
        known = (self._own, self._keyring.known_to(audience), withheld.lent)
        return lambda text: mask(text, *known)

    def digest(self, data: bytes) -> str:
        """For data that holds a secret, which a plain hash would let a thief of the store guess at."""
        return self._vault.digest(data)

    def wanted_by(self, sender: Sender, arguments: dict[str, Any]) -> dict[str, Secret]:
        """By placeholder. Raises NotFoundError if one of them cannot be restored here."""
        wanted = {}
        for placeholder in dict.fromkeys(match[0] for match in PLACEHOLDER.finditer(_as_json(arguments))):
            secret = self._keyring.secret_behind(audience_of(sender), placeholder)
            if secret is None or self._own.find(secret.value):  # it may have been configured since it was pasted
                raise NotFoundError(
                    f"nothing ran, because {placeholder} stands for no secret that this conversation can use. "
                    "Ask for it to be pasted again, or leave it out."
                )
            wanted[placeholder] = secret
        return wanted

    def restored(self, sender: Sender, arguments: dict[str, Any]) -> dict[str, Any]:
        """A copy, for the tool alone. Raises NotFoundError as `wanted_by` does."""
        wanted = self.wanted_by(sender, arguments)
        self._keyring.keep(audience_of(sender), wanted.values(), is_pasted=False)  # so it outlasts the call's echo
        for secret in wanted.values():
            withheld.lend(secret.value)
        text = PLACEHOLDER.sub(lambda match: _as_json(wanted[match[0]].value)[1:-1], _as_json(arguments))
        return msgspec.json.decode(text, type=dict[str, Any])

    def sweep(self) -> None:
        self._keyring.sweep()


def holds_mask(arguments: dict[str, Any]) -> bool:
    return MASK in _as_json(arguments)


def _as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
