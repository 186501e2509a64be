"""One model at one provider: all that the gateway's service needs of the adapters."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

import aiohttp
from msgspec.structs import replace

from wakeful_common.errors import WakefulError
from wakeful_common.masking import KnownSecrets
from wakeful_common.messages import ModelInfo, ModelReply, ModelRequest
from wakeful_common.settings import Effort, Provider, variable_of
from wakeful_gateway.attempt import AttemptError, plausible_window
from wakeful_gateway.call import binding
from wakeful_gateway.call.alternation import alternating
from wakeful_gateway.call.connection import Connection
from wakeful_gateway.call.conversion import Converter
from wakeful_gateway.call.repairs import Repairs, RequestOptions
from wakeful_gateway.reply.builder import ReplyBuilder
from wakeful_gateway.reply.json_replies import as_stream
from wakeful_gateway.reply.refusal import RefusalError
from wakeful_gateway.reply.stream import OnText, OnWaste, read_reply
from wakeful_gateway.scripting.adapter import Adapter

_log = logging.getLogger(__name__)

_MODEL_PAGE_LIMIT = 20
_WINDOW_TIMEOUT_S = 5


class Route:
    """Sends requests to one model through its adapter.

    Raises InvalidError if the provider's settings cannot work. Keep it: it caches the converted history.

    `window_tokens` is asked of providers whose window the client sets. `secrets` are taken out of what is sent.
    `is_from_environment` tells where `settings` came from, and so where a wrong key is put right.
    """

    def __init__(
        self,
        provider: str,
        model: str,
        adapter: Adapter,
        settings: Provider,
        *,
        temperature: float | None = None,
        effort: Effort | None = None,
        window_tokens: int = 32_000,
        secrets: Callable[[], list[str]] = list,
        is_from_environment: bool = True,
    ) -> None:
        self.provider, self.model, self._adapter = provider, model, adapter
        self._temperature, self._window_tokens = temperature, window_tokens
        self._options, self._has_answered = RequestOptions(effort), False
        self._key, self._secrets = settings.api_key or "", secrets
        self._key_advice = _key_advice(provider, bool(settings.api_key), is_from_environment)
        self._connection = Connection(provider, adapter, settings, is_from_environment)
        self._converter = Converter(provider, adapter, secrets)

    async def complete(
        self, session: aiohttp.ClientSession, request: ModelRequest, on_text: OnText, on_waste: OnWaste | None = None
    ) -> ModelReply:
        """One attempt, with its repairs. Cancelling it closes the connection, which tells the provider to stop."""
        repairs = Repairs(self._options, has_answered=self._has_answered, may_fill_gaps=self._adapter.traits.alternates)
        while True:
            try:
                reply = await self._ask(session, request, repairs.options, on_text, on_waste)
            except RefusalError as refusal:
                refusal.status = refusal.failure.status or refusal.status
                if (repaired := repairs.repaired(request, refusal)) is None:
                    raise self._explained(refusal) from None
                request = repaired
            else:
                self._learn(repairs)
                return reply

    async def _ask(
        self,
        session: aiohttp.ClientSession,
        request: ModelRequest,
        options: RequestOptions,
        on_text: OnText,
        on_waste: OnWaste | None,
    ) -> ModelReply:
        traits, name, secret_count = self._adapter.traits, f"{self.provider}/{self.model}", len(self._secrets())
        if traits.alternates:
            request = alternating(request, fills_gaps=options.fills_gaps)
        if traits.binds_reasoning:
            request = binding.checked(request, name, secret_count)
        http = self._converter.convert(
            request, self.model, self._temperature, self._window_tokens, options.effort, is_plain=options.is_plain
        )
        async with self._connection.send(session, http) as response:
            if response.content_type == "text/html":  # an error inside a 200
                raise await self._connection.refusal(response)
            is_json = response.content_type == "application/json"
            body = await as_stream(response, self._adapter) if is_json else response.content
            reply = await read_reply(body, ReplyBuilder(self.provider, request), self._adapter, on_text, on_waste)
        if traits.binds_reasoning and (reasoning := reply.message.reasoning) and reasoning.blocks:
            reply.message.reasoning = binding.bound(reasoning, request, name, secret_count)
        return reply

    def _learn(self, repairs: Repairs) -> None:
        refused, self._options = self._options.effort, replace(self._options, **repairs.last_change)
        self._has_answered |= self._options.effort == repairs.options.effort
        if (effort := self._options.effort) != refused:
            instead = f"gets {effort} instead" if effort else "uses its own default"
            _log.warning(
                "%s/%s refuses the reasoning effort %s, so it %s.", self.provider, self.model, refused, instead
            )

    async def models(self, session: aiohttp.ClientSession) -> list[ModelInfo]:
        """Empty if the adapter has no way to list them."""
        models: dict[str, ModelInfo] = {}
        cursor = None
        for _ in range(_MODEL_PAGE_LIMIT):
            if (http := self._adapter.models_request(self._connection.base_path, cursor)) is None:
                break
            try:
                page = self._adapter.models(await self._connection.fetch_json(session, http))
            except RefusalError as refusal:
                raise self._explained(refusal) from None
            models |= {model.name: model for model in page.models}
            if not (cursor := page.cursor):
                break
        return list(models.values())

    async def window(self, session: aiohttp.ClientSession) -> int | None:
        """Asks the provider each time. None if it does not say, or cannot be asked."""
        told = None
        with suppress(WakefulError, TimeoutError):
            async with asyncio.timeout(_WINDOW_TIMEOUT_S):
                told = plausible_window(await self._told_window(session))
        if not self._adapter.traits.sets_window:
            return told
        self._window_tokens = min(self._window_tokens, told or self._window_tokens)
        return self._window_tokens

    async def _told_window(self, session: aiohttp.ClientSession) -> int | None:
        if http := self._adapter.window_request(self.model):
            with suppress(RefusalError, AttemptError):  # a compatible server may have only the list
                if tokens := self._adapter.window(await self._connection.fetch_json(session, http)):
                    return tokens
        models = await self.models(session)
        if len(models) == 1:  # llama.cpp answers to any name with its one model
            return models[0].window_tokens
        return next((model.window_tokens for model in models if model.name == self.model), None)

    def _explained(self, refusal: RefusalError) -> AttemptError:
        secrets = KnownSecrets([self._key, *self._secrets()])
        return refusal.explained(variable_of(self.provider), self._key_advice, self._adapter.traits.notice, secrets)


def _key_advice(provider: str, has_key: bool, is_from_environment: bool) -> str:
    if is_from_environment:  # which locks the provider in the pages
        return f"{'check' if has_key else 'set'} {variable_of(provider)}_API_KEY"
    return "check it, and paste it again on the web page" if has_key else "paste one on the web page"
