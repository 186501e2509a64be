"""How the services are doing."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from wakeful_common.bus import Bus, Endpoint
from wakeful_common.errors import UnavailableError, WakefulError
from wakeful_common.messages import BACKUPS_HEALTH, GATEWAY_HEALTH, KERNEL_HEALTH, MEMORY_HEALTH, Empty, Health
from wakeful_webui.callers import caller_of

_TIMEOUT_S = 3
_SHOWN = (KERNEL_HEALTH, GATEWAY_HEALTH, MEMORY_HEALTH, BACKUPS_HEALTH)


class Service(BaseModel):
    name: str
    state: Literal["up", "degraded", "down"]
    detail: str | None = None
    problem: str | None = None


class Services(BaseModel):
    services: list[Service]


def status_routes(bus: Bus) -> APIRouter:
    router = APIRouter()

    async def ask(endpoint: Endpoint[Empty, Health]) -> Service:
        try:
            health = await bus.call(endpoint, Empty(), _TIMEOUT_S)
        except WakefulError as error:
            return Service(name=endpoint.service, state="down", problem=str(error))
        state: Literal["up", "degraded"] = "degraded" if health.problem else "up"
        return Service(name=endpoint.service, state=state, detail=health.detail, problem=health.problem)

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        """Memory is not asked, since a turn goes on without it. Causes are for those who have signed in."""
        services = await asyncio.gather(ask(KERNEL_HEALTH), ask(GATEWAY_HEALTH))
        if down := [service.name for service in services if service.state == "down"]:
            raise UnavailableError(f"Not ready: {', '.join(down)}. /api/v1/status has the cause.")
        return {"status": "ok"}

    @router.get("/api/v1/status")
    async def status(request: Request) -> Services:
        if caller_of(request).guest is not None:  # causes name paths and addresses
            return Services(services=[])
        *services, backups = await asyncio.gather(*map(ask, _SHOWN))
        return Services(services=services + [backups] * (backups.state == "degraded"))  # Wakeful serves without it

    return router
