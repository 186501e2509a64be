"""The Web API's client, and what its failures mean."""

import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from wakeful_sdk import ToolError, UndeliverableError
from wakeful_sdk.chat import RateLimitedError

_BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
}
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org"}
_USUAL_PAUSE_S = 30


class WebApi(AsyncWebClient):
    """The bot's client of Slack's Web API."""

    def __init__(self, token: str, url: str) -> None:
        super().__init__(token, url, retry_handlers=[])  # the library's own retry can post a message twice
        self.proxy = proxy_for(url)
        self._direct_channels: dict[str, str] = {}

    async def direct_channel(self, account: str) -> str:
        if account not in self._direct_channels:
            self._direct_channels[account] = (await self.conversations_open(users=account))["channel"]["id"]
        return self._direct_channels[account]


def proxy_for(url: str | URL) -> str | None:
    """The library would take HTTPS_PROXY for every address, whatever NO_PROXY says."""
    address = URL(url)
    if urllib.request.proxy_bypass(address.host or ""):
        return None
    return urllib.request.getproxies().get(address.scheme.replace("ws", "http"))


def rate_limit_of(headers: Mapping[str, str]) -> RateLimitedError:
    pause_s = headers.get("Retry-After", "")
    return RateLimitedError(int(pause_s) if pause_s.isdecimal() else _USUAL_PAUSE_S)


@contextmanager
def explained(token_name: str = "bot_token") -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        raise _meaning_of(error.response, token_name) from None
    except (aiohttp.ClientError, OSError) as error:  # whose words may hold a signed address
        raise ToolError(f"Slack cannot be reached ({type(error).__name__})") from None


def _meaning_of(response: object, token_name: str) -> ToolError:
    if not isinstance(response, AsyncSlackResponse) or not isinstance(response.data, dict):
        return ToolError("Slack's answer cannot be read")
    code = response.data.get("error")
    if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
        return rate_limit_of(response.headers)
    if code in _BAD_TOKEN:
        return ToolError(f"Slack refuses the {token_name} ({code}); copy it again from the app's settings")
    if code == "missing_scope":
        return UndeliverableError(f"Slack refused: the {token_name} lacks the scope {response.data.get('needed')}")
    if not code or code in _PASSING or response.status_code >= 500:
        return ToolError(f"Slack has a problem ({code or f'HTTP {response.status_code}'})")
    return UndeliverableError(f"Slack refused: {code}")
