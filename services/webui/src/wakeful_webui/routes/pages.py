"""The web app, and signing in and out of it."""

from http import HTTPStatus
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from wakeful_common.bus import Bus
from wakeful_common.errors import UnauthorizedError
from wakeful_common.messages import SIGN_IN_PREFIX
from wakeful_webui.callers import holder_of
from wakeful_webui.credentials import COOKIE, LIFETIME_S, Credentials
from wakeful_webui.routes import Body, Text

STATIC_FOLDER = Path(__file__).parent.parent / "static"


class SignIn(Body):
    """`token` is the owner's token, a guest's, or the code from a sign-in link."""

    token: Text


def page_routes(bus: Bus, credentials: Credentials) -> APIRouter:
    router = APIRouter()

    async def cookie_for(secret: str) -> str:
        if credentials.is_token(secret) or credentials.is_valid("link", secret):
            return credentials.issue("session")
        if secret.startswith(SIGN_IN_PREFIX):
            return (await holder_of(secret, bus)).token
        raise UnauthorizedError("That token is wrong, or that link is over a day old.")

    @router.get("/", include_in_schema=False)
    async def chat_page() -> Response:
        return FileResponse(STATIC_FOLDER / "index.html")

    @router.post("/api/v1/sign-in", status_code=HTTPStatus.NO_CONTENT)
    async def sign_in(request: Request, body: SignIn) -> Response:
        cookie = await cookie_for(body.token.strip())
        response = Response(status_code=HTTPStatus.NO_CONTENT)
        response.set_cookie(
            COOKIE,
            cookie,
            max_age=LIFETIME_S["session"],
            httponly=True,
            samesite="strict",
            secure=request.headers.get("origin", "").startswith("https:"),  # a proxy hides the scheme from the socket
        )
        return response

    @router.post("/api/v1/sign-out", status_code=HTTPStatus.NO_CONTENT)
    async def sign_out(response: Response) -> None:
        response.delete_cookie(COOKIE)

    return router
