"""Gets a reply from one model: retries it briefly, finds out why it refuses, and books what each attempt costs."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp
import msgspec
from msgspec.structs import replace
from opentelemetry.trace import SpanKind

from wakeful_common.errors import WakefulError
from wakeful_common.messages import ModelDelta, ModelReply, ModelRequest, Spending, Usage
from wakeful_common.settings import Settings
from wakeful_common.telemetry import Attributes, span
from wakeful_common.telemetry.metrics import count_tokens, timed
from wakeful_common.tokens import estimate_tokens
from wakeful_gateway.attempt import AttemptError, cause_of
from wakeful_gateway.catalog.choices import Choices
from wakeful_gateway.catalog.diagnosis import greeting
from wakeful_gateway.catalog.models import Model
from wakeful_gateway.completion.capture import capture_reply, capture_request
from wakeful_gateway.spending.budget import Budget, Purchase
from wakeful_sdk import ChatMessage, ToolSpec

Emit = Callable[[ModelDelta], Awaitable[None]]
_Ask = Callable[[Model, ModelRequest, Emit], Awaitable[ModelReply]]

_BACK_OFF_S = (0.25, 1, 3)
_COOL_OFF_S = 60
_UNCLEAR = ("fault", "refusal")


class RetryingCaller:
    """Calls one model at a time, as often as it takes to get a reply or to know why there is none."""

    def __init__(self, settings: Settings, choices: Choices, budget: Budget, session: aiohttp.ClientSession) -> None:
        self._settings, self._choices, self._budget, self._session = settings, choices, budget, session

    async def call(self, model: Model, request: ModelRequest, emit: Emit, is_last: bool) -> ModelReply:
        """Raises a `refusal` only if the request's messages are at fault, and never a `fault`."""
        diagnosis = model.diagnosis
        # One that has just failed gets a single try if another follows, so that an outage does not slow every request.
        is_cooling = model.failed_at is not None and time.monotonic() - model.failed_at < _COOL_OFF_S
        ask = self._attempt if request.is_retry or (is_cooling and not is_last) else self._with_retries
        try:
            return await ask(model, sent := diagnosis.adapted(request), emit)
        except AttemptError as error:
            if error.kind not in _UNCLEAR:
                raise
            if error.kind == "fault" or not (request.is_retry and diagnosis.examined == sent.tools):
                await self._examine(model, sent, error)
            if error.kind == "refusal" and diagnosis.adapted(request) == sent:
                raise AttemptError(error.reason, kind="refusal") from None
        try:  # without the tools that it refuses; or as before, since the server may have come back just now
            return await self._attempt(model, diagnosis.adapted(request), emit)
        except AttemptError as error:
            if error.kind not in _UNCLEAR:
                raise
            raise AttemptError(error.reason, kind="refusal") from None

    async def _examine(self, model: Model, request: ModelRequest, error: AttemptError) -> None:
        """Raises the error, as what it then is, if the model does not even answer a greeting."""

        async def accepts(ask: _Ask, tools: list[ToolSpec]) -> bool:
            try:
                await ask(model, greeting(request, tools), lambda _: asyncio.sleep(0))
            except AttemptError as refusal:
                if refusal.kind == "outage":
                    raise
                return refusal.kind not in _UNCLEAR
            return True

        if not await accepts(self._attempt, []):
            raise AttemptError(str(error), kind="outage" if error.kind == "fault" else "final")
        # With retries, so that a passing fault is not blamed on a tool.
        await model.diagnosis.examine(
            request.tools,
            partial(accepts, self._with_retries),
            cause_of(WakefulError(error.reason), self._choices.secrets),
        )

    async def _with_retries(self, model: Model, request: ModelRequest, emit: Emit) -> ModelReply:
        deadline = None
        for back_off_s in _BACK_OFF_S:
            try:
                return await self._attempt(model, request, emit)
            except AttemptError as error:
                deadline = deadline or time.monotonic() + self._settings.retry_s
                wait_s = max(error.retry_after_s or 0, back_off_s * random.uniform(0.5, 1))
                if error.retry_after_s is None or time.monotonic() + wait_s > deadline:
                    raise
                await asyncio.sleep(wait_s)
        return await self._attempt(model, request, emit)

    async def _attempt(self, model: Model, request: ModelRequest, emit: Emit) -> ModelReply:
        until, cause = model.asked_to_wait
        if request.is_retry and time.monotonic() < until:
            raise AttemptError(cause, kind="outage")
        attributes: Attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": model.provider,
            "gen_ai.request.model": model.model,
            "wakeful.role": request.role,
        }
        streamed: list[str] = []  # and not yet booked

        async def on_text(text: str) -> None:
            streamed.append(text)
            await emit(ModelDelta(text))

        def book_waste(usage: Usage) -> None:
            self._book(model, request, ModelReply(ChatMessage(role="assistant", text="".join(streamed)), usage))
            count_tokens(attributes, usage.input_tokens, usage.output_tokens)
            streamed.clear()

        with span(f"chat {model.model}", attributes, kind=SpanKind.CLIENT) as current, timed("model", attributes):
            capture_request(current, request, self._choices.secrets)
            try:
                reply = await model.route.complete(self._session, request, on_text, book_waste)
            except (WakefulError, asyncio.CancelledError) as error:
                if streamed or isinstance(error, asyncio.CancelledError):  # vendors bill for these too
                    book_waste(Usage())
                if isinstance(error, AttemptError) and error.retry_after_s:
                    model.asked_to_wait = time.monotonic() + error.retry_after_s, str(error)
                if isinstance(error, WakefulError):
                    await emit(ModelDelta(restart=True))
                raise
            model.asked_to_wait = 0, ""
            self._book(model, request, reply)
            current.set_attribute("gen_ai.usage.input_tokens", reply.usage.input_tokens)
            current.set_attribute("gen_ai.usage.output_tokens", reply.usage.output_tokens)
            current.set_attribute("gen_ai.usage.cache_read.input_tokens", reply.usage.cached_tokens)
            count_tokens(attributes, reply.usage.input_tokens, reply.usage.output_tokens)
            capture_reply(current, reply.message, self._choices.secrets)
        await self._budget.settle()
        return reply

    def _book(self, model: Model, request: ModelRequest, reply: ModelReply) -> None:
        """At the cost that the provider reports, or else by the price. A count that it has left out is estimated."""
        reply.model, reply.cost_usd = model.name, reply.usage.cost_usd
        if model.cost_of and not reply.cost_usd:  # some proxies report 0 for whatever they have no price for
            reply.cost_usd = model.cost_of(_with_estimates(request, reply))
        self._budget.record(Purchase.of(model, request), Spending.of(reply))


def _with_estimates(request: ModelRequest, reply: ModelReply) -> Usage:
    return replace(
        reply.usage,
        input_tokens=reply.usage.input_tokens or input_tokens_of(request),
        output_tokens=reply.usage.output_tokens or _tokens_in(reply.message),
    )


def input_tokens_of(request: ModelRequest) -> int:
    return _tokens_in([request.system, request.messages, request.tools])


def _tokens_in(value: object) -> int:
    return estimate_tokens(msgspec.json.encode(value).decode())
