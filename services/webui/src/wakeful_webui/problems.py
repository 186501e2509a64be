"""Every refusal is `{"error": {"code", "message"}}`, which OpenAI's clients read too."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from wakeful_common.bus import Bus
from wakeful_common.errors import NoAnswerError, UnreachedError, WakefulError, lack_behind
from wakeful_common.masking import mask
from wakeful_common.messages import KERNEL_HEALTH, Empty

_STATUS_BY_CODE = {
    "invalid": HTTPStatus.BAD_REQUEST,
    "unauthorized": HTTPStatus.UNAUTHORIZED,
    "forbidden": HTTPStatus.FORBIDDEN,
    "not_found": HTTPStatus.NOT_FOUND,
    "method_not_allowed": HTTPStatus.METHOD_NOT_ALLOWED,
    "too_slow": HTTPStatus.REQUEST_TIMEOUT,
    "conflict": HTTPStatus.CONFLICT,
    "stopped": HTTPStatus.CONFLICT,
    "too_large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "window": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "queue_full": HTTPStatus.TOO_MANY_REQUESTS,
    "failed": HTTPStatus.BAD_GATEWAY,
    "refused": HTTPStatus.BAD_GATEWAY,
    "outage": HTTPStatus.BAD_GATEWAY,
    "unavailable": HTTPStatus.SERVICE_UNAVAILABLE,
}
_FIELDS_NAMED = 5


def problem_body(code: str, message: str) -> dict[str, object]:
    return {"error": {"code": code, "message": mask(message)}}


def problem(code: str, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse(problem_body(code, message.encode(errors="replace").decode()), _STATUS_BY_CODE[code], headers)


def explain_failures(app: FastAPI, bus: Bus) -> None:
    @app.exception_handler(NoAnswerError)
    async def unanswered(_: Request, error: NoAnswerError) -> JSONResponse:
        """A change waits for as long as the journal cannot be written, and the kernel's health says why."""
        cause = ""
        try:
            await bus.call(KERNEL_HEALTH, Empty(), timeout_s=1)
        except WakefulError as trouble:
            cause = "" if isinstance(trouble, NoAnswerError | UnreachedError) else f" {trouble}"
        return problem(error.code, f"{error}{cause}")

    @app.exception_handler(WakefulError)
    async def expected(_: Request, error: WakefulError) -> JSONResponse:
        return problem(error.code, str(error))

    @app.exception_handler(OSError)
    async def lacking(_: Request, error: OSError) -> JSONResponse:
        if lack := lack_behind(error):
            return problem(lack.code, str(lack))
        raise error

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem("invalid", " ".join(map(sentence_about, error.errors()[:_FIELDS_NAMED])))

    @app.exception_handler(HTTPException)
    async def unroutable(request: Request, error: HTTPException) -> JSONResponse:
        if error.status_code == HTTPStatus.NOT_FOUND:
            return problem("not_found", f"There is no route {request.url.path[:200]}.")
        if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            return problem("method_not_allowed", f"This route does not take {request.method}.", error.headers)
        cause = "it is nested too deeply" if isinstance(error.__cause__, RecursionError) else error.__cause__
        return problem("invalid", f"The body cannot be read: {cause or error.detail}.")


def sentence_about(error: Mapping[str, Any]) -> str:
    where, *path = error["loc"]
    if error["type"] == "json_invalid":
        return f"The body is not valid JSON: {error['ctx']['error']} at character {path[0]}."
    field = ".".join(map(str, path))[:200] or f"The {where}"
    return f"{field}: {error['msg'].removeprefix('Value error, ')}."
