"""What the owner sets and sees of the gateway."""

from typing import Literal

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_common.messages.model import Role

ProviderOrigin = Literal["bundled", "dropped", "plugin", "address"]


class ProviderState(Struct, kw_only=True):
    name: str
    origin: ProviderOrigin
    address: str | None
    has_key: bool
    locked: bool
    unreadable: bool  # what is saved was encrypted with another key
    error: str | None


class ProviderChange(Struct):
    name: str
    api_key: str | None
    base_url: str | None


class ModelInfo(Struct):
    name: str
    window_tokens: int | None = None
    created: float | None = None  # in seconds since 1970
    retires_on: str | None = None  # an ISO 8601 date, which an adapter may follow with a time
    is_deprecated: bool = False
    is_for_chat: bool = True


class Prices(Struct, frozen=True):
    """In US dollars for a million tokens."""

    input: float
    output: float
    cached_input: float | None = None


class ModelDetails(Struct, frozen=True):
    model: str
    window_tokens: int | None = None
    prices: Prices | None = None


class ModelState(Struct):
    name: str
    window_tokens: int | None = None
    is_priced: bool = False
    error: str | None = None
    last_error: str | None = None  # of its latest request, if that failed a short while ago


class ModelSwitch(Struct):
    role: Role
    models: str | None  # None goes back to the environment's


LIST_PROVIDERS = Endpoint("provider-gw", "providers.list", Empty, list[ProviderState])
SAVE_PROVIDER = Endpoint("provider-gw", "providers.save", ProviderChange, Empty)
LIST_MODELS = Endpoint("provider-gw", "models.list", str, list[ModelInfo])
DESCRIBE_MODEL = Endpoint("provider-gw", "models.describe", ModelDetails, Empty)
LIST_ROLES = Endpoint("provider-gw", "roles.list", Empty, dict[Role, list[ModelState]])
SWITCH_MODEL = Endpoint("provider-gw", "roles.switch", ModelSwitch, dict[Role, list[ModelState]])
