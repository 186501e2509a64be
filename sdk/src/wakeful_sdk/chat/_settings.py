"""The settings that every chat channel has."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from wakeful_protocol.types import Secret


class ChatSettings(Struct, kw_only=True):
    """Derive a channel's settings from these, with `kw_only=True`."""

    groups: Annotated[
        Literal["mention", "all", "off"], Meta(description="In groups, answer when mentioned, always, or never")
    ] = "mention"
    transcription_url: Annotated[
        str, Meta(pattern="^(https?://|$)", description="For voice notes: an OpenAI-style API, ending in /v1")
    ] = ""
    transcription_key: Annotated[Secret, Meta(description="That API's key, if it needs one")] = ""
    transcription_model: Annotated[str, Meta(min_length=1, description="That API's model")] = "whisper-1"
