"""Speech to text, by OpenAI's `/audio/transcriptions`, which local servers speak too."""

import mimetypes
import secrets
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError

import msgspec

from wakeful_protocol.media import Media
from wakeful_sdk._errors import ToolError
from wakeful_sdk.chat._settings import ChatSettings

_TIMEOUT_S = 90
_ANSWER_LIMIT_BYTES = 1024 * 1024
_ENDINGS = {"audio/ogg": ".ogg", "audio/mp4": ".m4a", "audio/webm": ".webm", "audio/wav": ".wav"}


class _Transcript(msgspec.Struct):
    text: str


def transcribe(voice: Media, settings: ChatSettings) -> str:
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
            return msgspec.json.decode(response.read(_ANSWER_LIMIT_BYTES), type=_Transcript).text.strip()
    except HTTPError as error:
        raise ToolError(f"the transcription service answered HTTP {error.code}") from None
    except (OSError, HTTPException):
        raise ToolError("the transcription service cannot be reached") from None
    except ValueError:
        raise ToolError("the transcription service gave no transcript") from None
