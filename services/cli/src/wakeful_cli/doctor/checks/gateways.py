"""The two ways to ask about models: the running gateway, or one made for the occasion."""

import secrets
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

import msgspec

from wakeful_cli.client import Client
from wakeful_cli.doctor.checks.files import peek_rows
from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.home import saved_encryption_key
from wakeful_common.messages import Empty, ModelInfo, ModelRequest, ModelState, ProviderState, Role
from wakeful_common.settings import Settings
from wakeful_common.store import Change
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_common.vault import Vault
from wakeful_gateway.layout import CHOICES_TABLE, GATEWAY_STORE
from wakeful_sdk import ChatMessage

ANSWER_LIMIT_S = 60
_QUESTION = "Say hello in a few words."


class RunningGateway:
    """Asks the running Wakeful about its models, over HTTP."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def roles(self) -> dict[Role, list[ModelState]]:
        return msgspec.convert((await self._client.request("GET", "roles"))["roles"], dict[Role, list[ModelState]])

    async def providers(self) -> list[ProviderState]:
        return msgspec.convert((await self._client.request("GET", "providers"))["providers"], list[ProviderState])

    async def models_of(self, provider: str) -> list[ModelInfo]:
        reply = await self._client.request("GET", f"providers/{quote(provider, safe='')}/models")
        return msgspec.convert(reply["models"], list[ModelInfo])

    async def ask(self) -> None:
        """Spends tokens. Raises WakefulError if no model answers."""
        await self._client.request("POST", "roles/main/test")  # a task would wait its turn, and wait out an outage


class _OwnGateway:
    """Asks a temporary gateway in this process about the models."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def roles(self) -> dict[Role, list[ModelState]]:
        return await self._bus.call(messages.LIST_ROLES, Empty())

    async def providers(self) -> list[ProviderState]:
        return await self._bus.call(messages.LIST_PROVIDERS, Empty())

    async def models_of(self, provider: str) -> list[ModelInfo]:
        return await self._bus.call(messages.LIST_MODELS, provider)

    async def ask(self) -> None:
        request = ModelRequest("Be brief.", [ChatMessage(role="user", text=_QUESTION)], [])
        await self._bus.stream(messages.COMPLETE, request)


Gateway = RunningGateway | _OwnGateway


@asynccontextmanager
async def own_gateway(settings: Settings) -> AsyncIterator[Gateway]:
    """The real service on a bus of its own, with a scratch copy of the saved keys and models."""
    from wakeful_gateway.service import run_gateway

    bus, key = Bus(InProcessTransport()), saved_encryption_key(settings) or secrets.token_hex()
    choices = await peek_rows(settings, GATEWAY_STORE, CHOICES_TABLE)
    with tempfile.TemporaryDirectory(prefix="wakeful-doctor") as scratch:
        async with open_sqlite_store(Path(scratch)) as store:
            await store.commit([Change(CHOICES_TABLE, name, value) for name, value in choices])
            async with run_gateway(settings, bus, store, Vault(lambda: key)):
                yield _OwnGateway(bus)
