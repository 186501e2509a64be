"""Passes requests on to the routes that plugins serve."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response

import wakeful_sdk
from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.settings import Settings
from wakeful_webui.body import PLUGINS_PREFIX
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Name

_WITHHELD_HEADERS = ("authorization", "proxy-authorization", "cookie")
# A page of a plugin's is given an origin of its own, so that it cannot use the owner's cookie.
_PLUGIN_PAGE_HEADERS = {"content-security-policy": "sandbox"}


def relay_routes(bus: Bus, settings: Settings) -> APIRouter:
    router = APIRouter()

    @router.api_route(
        PLUGINS_PREFIX + "{name}/{path:path}",
        methods=["GET", "POST", "PUT", "PATCH", "DELETE"],
        include_in_schema=False,
    )
    async def call_plugin(request: Request, name: Name, path: str) -> Response:
        passed_on = wakeful_sdk.Request(
            method=request.method,
            path=f"/{path}",
            query=dict(request.query_params),
            headers={key: value for key, value in request.headers.items() if key not in _WITHHELD_HEADERS},
            body=await request.body(),
        )
        call = messages.RouteCall(name, passed_on, caller_of(request).guest)
        answer = await bus.call(messages.CALL_ROUTE, call, settings.tool_timeout_s + 10)
        body = b"" if answer.status in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED) else answer.body
        return Response(body, answer.status, _PLUGIN_PAGE_HEADERS, answer.content_type)

    return router
