"""Providers, models and spending. A key can be set here, and never read."""

import asyncio
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import Empty, Role
from wakeful_common.settings import Settings
from wakeful_sdk import ChatMessage
from wakeful_webui.routes import Body, Name
from wakeful_webui.routes.replies import Shown

_Line = Annotated[str, Field(min_length=1, max_length=2000)]
_TRIAL, _TRIAL_TIMEOUT_S = "Say hello in a few words.", 90

_Price = Annotated[float, Field(ge=0, le=1e6)]
_Dollars = Annotated[float, Field(ge=0, le=1e6, strict=True)]


class Providers(BaseModel):
    providers: list[Shown[messages.ProviderState]]


class Access(Body):
    api_key: _Line | None = None
    base_url: _Line | None = None


class ListedModels(BaseModel):
    models: list[Shown[messages.ModelInfo]]


class Roles(BaseModel):
    roles: dict[Role, list[Shown[messages.ModelState]]]
    from_environment: list[Role]


class Switch(Body):
    model: _Line | None


class Prices(Body):
    """In US dollars for a million tokens."""

    input: _Price
    output: _Price
    cached_input: _Price | None = None


class Details(Body):
    window_tokens: Annotated[int, Field(ge=512, le=100_000_000)] | None = None
    prices: Prices | None = None


class Cap(Body):
    daily_cap_usd: _Dollars | None


class PriceList(BaseModel):
    prices: list[Shown[messages.PriceState]]


class Price(Body):
    """`prices` for a model, or `unit_price` for a plugin's paid call. With neither, the saved one is forgotten."""

    prices: Prices | None = None
    unit_price: _Dollars | None = None


class Trial(BaseModel):
    model: str
    reply: str


def model_routes(bus: Bus, settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.get("/providers")
    async def list_providers() -> Providers:
        return Providers(providers=await bus.call(messages.LIST_PROVIDERS, Empty()))

    @router.put("/providers/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def save_provider(name: Name, body: Access) -> None:
        """Replaces both, so that a saved key never goes to a new address."""
        key, url = (each and each.strip() for each in (body.api_key, body.base_url))
        await bus.call(messages.SAVE_PROVIDER, messages.ProviderChange(name, key, url))

    @router.get("/providers/{name}/models")
    async def list_provider_models(name: Name) -> ListedModels:
        return ListedModels(models=await bus.call(messages.LIST_MODELS, name))

    @router.get("/roles")
    async def list_roles() -> Roles:
        return _described(settings, await bus.call(messages.LIST_ROLES, Empty()))

    @router.put("/roles/{role}")
    async def switch_model(role: Role, body: Switch) -> Roles:
        return _described(settings, await bus.call(messages.SWITCH_MODEL, messages.ModelSwitch(role, body.model)))

    @router.post("/roles/{role}/test")
    async def test_model(role: Role) -> Trial:
        """One short request, which is paid for like any other."""
        request = messages.ModelRequest(_TRIAL, [ChatMessage(role="user", text=_TRIAL)], [], role)
        try:
            async with asyncio.timeout(_TRIAL_TIMEOUT_S):
                reply = await bus.stream(messages.COMPLETE, request)
        except TimeoutError:
            raise WakefulError(f"The model gave no answer in {_TRIAL_TIMEOUT_S} s.") from None
        return Trial(model=reply.model, reply=reply.message.text)

    @router.put("/models/{model:path}", status_code=HTTPStatus.NO_CONTENT)
    async def describe_model(model: Name, body: Details) -> None:
        prices = messages.Prices(**body.prices.model_dump()) if body.prices else None
        await bus.call(messages.DESCRIBE_MODEL, messages.ModelDetails(model, body.window_tokens, prices))

    return router


def spending_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.get("/usage")
    async def report_usage(days: Annotated[int, Query(ge=1, le=366)] = 30) -> Shown[messages.UsageReport]:
        return await bus.call(messages.USAGE, days)

    @router.put("/usage/cap", status_code=HTTPStatus.NO_CONTENT)
    async def set_cap(body: Cap) -> None:
        await bus.call(messages.SET_CAP, messages.CapChange(body.daily_cap_usd))

    @router.get("/prices")
    async def list_prices() -> PriceList:
        return PriceList(prices=await bus.call(messages.LIST_PRICES, Empty()))

    @router.put("/prices/{name:path}", status_code=HTTPStatus.NO_CONTENT)
    async def set_price(name: Name, body: Price) -> None:
        prices = messages.Prices(**body.prices.model_dump()) if body.prices else None
        await bus.call(messages.SET_PRICE, messages.PriceChange(name, prices, body.unit_price))

    return router


def _described(settings: Settings, roles: dict[Role, list[messages.ModelState]]) -> Roles:
    configured = {"main": settings.model, "triage": settings.triage_model, "distil": settings.distil_model}
    return Roles(roles=roles, from_environment=[role for role in roles if configured[role]])
