"""A request to a model, through the gateway."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from wakeful_common.bus import Empty, Endpoint, StreamEndpoint, Topic
from wakeful_sdk import ChatMessage, Sender, ToolSpec

Role = Literal["main", "triage", "distil"]
CutOff = Literal["length", "content_filter"]  # why a reply ends before it is complete
CUT_OFF_NOTES: dict[CutOff, str] = {
    "length": "\n\n[Cut off at the model's length limit.]",
    "content_filter": "\n\n[Cut off by the provider's content filter.]",
}


class Picture(Struct, frozen=True):
    mime: str
    data: bytes


class Payer(Struct, frozen=True):
    """Whom something is bought for, and in which task if there is one."""

    sender: Sender
    message_id: str | None = None


class ModelRequest(Struct, omit_defaults=True):
    system: str
    messages: list[ChatMessage]
    tools: list[ToolSpec]
    role: Role = "main"
    stable_messages: int = 0  # how many, from the first, the next turn's requests will begin with too
    pictures: dict[int, list[Picture]] = {}  # by the position of the user message that shows them
    is_retry: bool = False  # the gateway's own retries have been spent on it, so each model gets one try
    payer: Payer | None = None  # None for Wakeful's own work, such as distilling


class ModelDelta(Struct, omit_defaults=True):
    """More text. `restart` voids the text so far, because the attempt that sent it has failed."""

    text: str = ""
    restart: bool = False


class Usage(Struct):
    input_tokens: int = 0  # all of them, those read from or written to a cache included
    output_tokens: int = 0  # reasoning included
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None  # if the provider says what it has billed


class ModelReply(Struct):
    message: ChatMessage
    usage: Usage
    model: str = ""  # provider/model
    cost_usd: float | None = None  # None if its price is not known
    window_tokens: int = 0  # of the role's first model, which the next request will go to
    cut_off: CutOff | None = None
    notice: str = ""  # what people should know of this model


class Spending(Struct):
    """Of a turn, or of a day."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float = 0
    unpriced_requests: int = 0

    @classmethod
    def of(cls, reply: ModelReply) -> "Spending":
        usage, cost = reply.usage, reply.cost_usd
        return cls(1, usage.input_tokens, usage.output_tokens, usage.cached_tokens, cost or 0, int(cost is None))

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


# It may raise WindowError, RefusedError or OutageError.
COMPLETE = StreamEndpoint("provider-gw", "complete", ModelRequest, ModelDelta, ModelReply)
WINDOW = Endpoint("provider-gw", "window", str, int)  # of a role's first model
MODELS_CHANGED = Topic("models", Empty)  # so a window may have too
