"""Speech to text, by OpenAI's `/audio/transcriptions`, which local servers speak too."""

import asyncio
import mimetypes
import secrets
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError

import msgspec

from wakeful_protocol.charges import Charge
from wakeful_protocol.media import Media
from wakeful_protocol.types import Sender
from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._errors import KernelError, ToolError
from wakeful_sdk.chat._settings import ChatSettings

_TIMEOUT_S = 90
_ANSWER_LIMIT_BYTES = 1024 * 1024
_TYPICAL_BYTES_PER_S = 4000  # 32 kbit/s
_LONGEST_S = 86_400
_ENDINGS = {"audio/ogg": ".ogg", "audio/mp4": ".m4a", "audio/webm": ".webm", "audio/wav": ".wav"}


class _Transcript(msgspec.Struct):
    text: str
    usage: Any = None  # read leniently: an odd one must not lose the words

    @property
    def billed_s(self) -> float | None:
        seconds = self.usage.get("seconds") if isinstance(self.usage, dict) else None
        return seconds if isinstance(seconds, int | float) and 0 < seconds <= _LONGEST_S else None


class _UnbilledError(ToolError):
    """The service refused the recording, or never got it."""


async def transcribe(plugin: Plugin, voice: Media, settings: ChatSettings, sender: Sender | None) -> str:
    """Within the day's cap. If the service does not say how long the recording is, its size stands in."""

    def charge_for(seconds: float) -> Charge:
        name, url, has_key = settings.transcription_model, settings.transcription_url, bool(settings.transcription_key)
        return Charge(name=name, unit="minute", quantity=seconds / 60, url=url, has_key=has_key)

    billed_s = len(voice.data) / _TYPICAL_BYTES_PER_S
    try:
        await plugin.check_spending(charge_for(billed_s), sender=sender)
    except (PermissionError, KernelError) as error:
        raise ToolError(str(error)) from None
    try:
        transcript = await asyncio.to_thread(_request, voice, settings)
        billed_s = transcript.billed_s or billed_s
    except _UnbilledError:
        billed_s = 0
        raise
    finally:
        if billed_s:
            await plugin.record_spending(charge_for(billed_s), sender=sender)
    return transcript.text.strip()


def _request(voice: Media, settings: ChatSettings) -> _Transcript:
    """Blocks."""
    boundary = secrets.token_hex(16)
    ending = _ENDINGS.get(voice.mime) or mimetypes.guess_extension(voice.mime) or ".ogg"  # it goes by the ending
    head = (
        f'--{boundary}\r\nContent-Disposition: form-data; name="model"\r\n\r\n{settings.transcription_model}\r\n'
        f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="voice{ending}"\r\n'
        "Content-Type: application/octet-stream\r\n\r\n"
    )
    request = urllib.request.Request(
        f"{settings.transcription_url.rstrip('/')}/audio/transcriptions",
        head.encode() + voice.data + f"\r\n--{boundary}--\r\n".encode(),
        {"Content-Type": f"multipart/form-data; boundary={boundary}", "User-Agent": "wakeful"},
    )
    if settings.transcription_key:
        request.add_unredirected_header("Authorization", f"Bearer {settings.transcription_key}")
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
            return msgspec.json.decode(response.read(_ANSWER_LIMIT_BYTES), type=_Transcript)
    except HTTPError as error:
        raise _UnbilledError(f"the transcription service answered HTTP {error.code}") from None
    except URLError:
        raise _UnbilledError("the transcription service cannot be reached") from None
    except (OSError, HTTPException):
        raise ToolError("the transcription service did not answer") from None
    except ValueError:
        raise ToolError("the transcription service gave no transcript") from None
