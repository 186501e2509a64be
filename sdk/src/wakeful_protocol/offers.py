"""What a plugin can register, as it goes over the wire. An offer is known by its kind and its name."""

import hashlib
import json
import re
from typing import Annotated, Any, Literal, TypeAlias, cast

from msgspec import Meta, Struct

from wakeful_protocol.contexts import Stage
from wakeful_protocol.types import BackendKind, Carried

Kind: TypeAlias = Literal[
    "tool",
    "handler",
    "subscription",
    "auditor",
    "input_channel",
    "output_channel",
    "command",
    "skill",
    "settings",
    "route",
    "cleaner",
    "backend",
    "person_hook",
]
"""The kinds of thing that a plugin can register."""

Effect: TypeAlias = Literal["reads", "undoable", "fetches", "sends", "shapes", "destroys"]
"""What a call does: it only reads, can be undone, fetches an address, sends or acts, shapes the future, or destroys."""

OUTPUT_TOOL_PREFIX = "output_send__"
CHANNEL_NAME_LIMIT_CHARS = 64 - len(OUTPUT_TOOL_PREFIX)  # providers take tool names of up to 64


class MemoryPolicy(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """None leaves the choice to the channel, and then to the default."""

    no_memory: bool | None = None
    context_policy: Literal["none", "prune"] | None = None
    recall_policy: Literal["none", "auto"] | None = None
    scene_policy: Literal["none", "auto"] | None = None
    cleaner_name: str | None = None


class Offer(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    name: str

    @classmethod
    def kind(cls) -> Kind:
        return cast(Kind, cls.__struct_config__.tag)

    @property
    def key(self) -> tuple[Kind, str]:
        return self.kind(), self.name


class ToolOffer(Offer, frozen=True, kw_only=True, tag="tool"):
    description: str = ""
    parameters: dict[str, Any] = {}
    override: bool = False
    guests: bool = False
    household: bool = False
    parallel: bool = False
    exclusive: bool = False
    sensitive: bool = False
    read_only: bool = False
    quick: bool = False
    untrusted: bool = False
    title: Annotated[str, Meta(max_length=100)] = ""
    effect: Effect | None = None
    effect_when: dict[Annotated[str, Meta(pattern="^[^=]+=")], Effect] = {}
    destinations: list[str] = []
    timeout_s: Annotated[float, Meta(gt=0, le=86_400)] | None = None
    memory: MemoryPolicy = MemoryPolicy()

    def effect_of(self, arguments: dict[str, Any]) -> Effect | None:
        """None if the tool has declared nothing."""
        if self.sensitive:
            return "destroys"
        for condition, effect in self.effect_when.items():
            name, _, wanted = condition.partition("=")
            value = arguments.get(name, self.parameters.get("properties", {}).get(name, {}).get("default"))
            if wanted == (value if isinstance(value, str) else json.dumps(value)):
                return effect
        return self.effect or ("reads" if self.read_only else None)


class HandlerOffer(Offer, frozen=True, kw_only=True, tag="handler"):
    stage: Stage
    priority: int = 0
    guard: bool = False
    if_text: Annotated[list[str], Meta(max_length=128)] = []
    if_arguments: Annotated[list[str], Meta(max_length=128)] = []
    if_untrusted: bool = False

    @property
    def is_choosy(self) -> bool:
        return bool(self.if_text or self.if_arguments or self.if_untrusted)


class SubscriptionOffer(Offer, frozen=True, kw_only=True, tag="subscription"):
    types: list[str]


class AuditorOffer(Offer, frozen=True, kw_only=True, tag="auditor"):
    pass


class PersonHookOffer(Offer, frozen=True, kw_only=True, tag="person_hook"):
    """Its name says what it is for: `removed`, `revoked` or `export`."""


class InputChannelOffer(Offer, frozen=True, kw_only=True, tag="input_channel"):
    memory: MemoryPolicy = MemoryPolicy()


class OutputChannelOffer(Offer, frozen=True, kw_only=True, tag="output_channel"):
    description: str = ""
    carries: Annotated[list[Carried], Meta(min_length=1)]
    memory: MemoryPolicy = MemoryPolicy()


class CommandOffer(Offer, frozen=True, kw_only=True, tag="command"):
    description: str = ""
    guests: bool = False


class SkillOffer(Offer, frozen=True, kw_only=True, tag="skill"):
    description: str = ""


class SettingsOffer(Offer, frozen=True, kw_only=True, tag="settings"):
    schema: dict[str, Any]


class RouteOffer(Offer, frozen=True, kw_only=True, tag="route"):
    """Its name is its method, a space, and its path."""

    guests: bool = False


class CleanerOffer(Offer, frozen=True, kw_only=True, tag="cleaner"):
    pass


_Price = Annotated[float, Meta(ge=0, le=1e6)]


class ProviderProfile(Struct, frozen=True, kw_only=True, omit_defaults=True):
    base_url: Annotated[str, Meta(pattern=r"^https?://[!-~]+\Z")]
    adapter: str = "openai"
    windows: dict[str, Annotated[int, Meta(ge=512, le=100_000_000)]] = {}
    prices: dict[str, tuple[_Price, _Price]] = {}


class BackendOffer(Offer, frozen=True, kw_only=True, tag="backend"):
    job: BackendKind
    profile: ProviderProfile | None = None  # of a provider


AnyOffer = (
    ToolOffer
    | HandlerOffer
    | SubscriptionOffer
    | AuditorOffer
    | InputChannelOffer
    | OutputChannelOffer
    | CommandOffer
    | SkillOffer
    | SettingsOffer
    | RouteOffer
    | CleanerOffer
    | BackendOffer
    | PersonHookOffer
)


def channel_name(outside_id: str) -> str:
    """A legal name for a channel: `outside_id` if that is one, or else its letters and a hash that keeps it unique."""
    if re.fullmatch(rf"[A-Za-z0-9_-]{{1,{CHANNEL_NAME_LIMIT_CHARS}}}", outside_id):
        return outside_id
    digest = hashlib.sha256(outside_id.encode(errors="surrogatepass")).hexdigest()[:12]
    letters = "_".join(re.findall("[A-Za-z0-9]+", outside_id))[: CHANNEL_NAME_LIMIT_CHARS - len(digest) - 1]
    return f"{letters or 'channel'}-{digest}"
