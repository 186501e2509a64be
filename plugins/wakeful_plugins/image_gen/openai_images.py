"""OpenAI's image API. Nothing is retried, since a request that seems to have failed may have been paid for."""

import aiohttp
import msgspec
from msgspec import Struct

from wakeful_sdk import Media, ToolError

_TIMEOUT_S = 115  # just inside the limit of a back-end call
_REPLY_LIMIT_MIB = 24
_FORMATS = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"RIFF": "webp"}


class _Image(Struct):
    b64_json: bytes | None = None


class _Error(Struct):
    message: str = ""
    code: str | int | None = None


class _Reply(Struct):
    data: list[_Image] | None = None
    error: _Error | None = None


class UnbilledError(ToolError):
    """The service refused the request, or never got it."""


async def generate(url: str, key: str, request: dict[str, str]) -> Media:
    response, body = await _post(f"{url.rstrip('/')}/images/generations", key, request)
    try:
        reply = msgspec.json.decode(body, type=_Reply)
    except ValueError:
        reply = _Reply()
    if response.status != 200:
        raise UnbilledError(_explained(response, reply.error or _Error()))
    data = (reply.data and reply.data[0].b64_json) or b""
    for signature, extension in _FORMATS.items():
        if data.startswith(signature):
            return Media(data, f"image/{extension}", f"image.{extension}")
    raise ToolError("the image service's reply held no image; the owner should check image_gen's url and model")


async def _post(url: str, key: str, request: dict[str, str]) -> tuple[aiohttp.ClientResponse, bytes]:
    headers, body = {"Authorization": f"Bearer {key.strip()}"}, bytearray()
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=_TIMEOUT_S), trust_env=True) as session,
            session.post(url, json=request, headers=headers, allow_redirects=False) as response,
        ):
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _REPLY_LIMIT_MIB * 2**20:
                    raise ToolError(f"the image is over {_REPLY_LIMIT_MIB} MiB as sent; ask for a simpler one")
            return response, bytes(body)
    except TimeoutError:
        raise ToolError(f"no image came in {_TIMEOUT_S} s; the owner can lower image_gen's quality") from None
    except aiohttp.ClientError as error:
        kind = UnbilledError if isinstance(error, aiohttp.ClientConnectorError | aiohttp.InvalidURL) else ToolError
        raise kind(f"the image service cannot be reached ({type(error).__name__}); try again later") from None


def _explained(response: aiohttp.ClientResponse, error: _Error) -> str:
    status, said = response.status, error.message[:500]
    if error.code in ("moderation_blocked", "content_policy_violation"):
        return f"the image service refused this prompt under its content rules; tell the user. It said: {said}"
    if error.code in ("insufficient_quota", "billing_hard_limit_reached"):
        return "the OpenAI account is out of credit; trying again will not help until the owner adds some"
    if status == 401:  # its message quotes a part of the key
        return "the image service does not accept the key; the owner must set image_gen's api_key"
    if status == 429:
        wait_s = response.headers.get("Retry-After", "")
        return f"the image service's rate limit is reached; try again in {wait_s if wait_s.isdigit() else 60} s"
    if status >= 500:
        return f"the image service is failing (HTTP {status}); try again later"
    if status < 400:
        return "the image service redirects elsewhere, and the key is not sent on; the owner must set image_gen's url"
    return f"the image service rejected the request (HTTP {status}): {said}"
