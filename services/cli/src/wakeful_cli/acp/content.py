"""A prompt's blocks as the text of one message."""

import base64
import re
from urllib.parse import unquote

from acp import schema

from wakeful_cli.acp.session import Session
from wakeful_common.errors import InvalidError
from wakeful_common.limits import NAME_LIMIT_CHARS

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

_UPLOAD_TIMEOUT_S = 120


async def message_of(blocks: list[Block], session: Session) -> str:
    """Editors split a sentence around each mention, so a file is named in its place, and quoted at the end."""
    sentence, quotations = "", []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                part = block.text
            case schema.ResourceContentBlock():
                part = f"[{block.name}]({block.uri})"
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as file):
                part = f"[{_name_in(file.uri) or 'resource'}]({file.uri})"
                quotations.append(f"{file.uri}:\n{_fenced(file.text)}")
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as file):
                part = await _attach(session, file.blob, file.mime_type, file.uri)
            case schema.ImageContentBlock():
                part = await _attach(session, block.data, block.mime_type, block.uri)
            case schema.AudioContentBlock():
                part = await _attach(session, block.data, block.mime_type, None)
        sentence += " " * bool(sentence[-1:].strip() and part[:1].strip()) + part
    if not sentence.strip():
        raise InvalidError("The prompt is empty.")
    return "\n\n".join([sentence, *quotations])


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence, text.removesuffix("\n"), fence])


def _name_in(uri: str) -> str | None:
    last = "" if uri.startswith("data:") else unquote(re.split("[?#]", uri)[0].rpartition("/")[2])
    return "".join(filter(str.isprintable, last))[-NAME_LIMIT_CHARS:] or None


async def _attach(session: Session, encoded: str, mime: str | None, uri: str | None) -> str:
    name = _name_in(uri or "")
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise InvalidError(f"{name or 'An attachment'} is not in base64.") from None
    if not (mime and mime.isascii() and mime.isprintable()):
        mime = "application/octet-stream"
    attached = await session.client.upload(session.route("attachments", name=name), data, mime, _UPLOAD_TIMEOUT_S)
    return f"{name or ''} {attached['reference']}".lstrip()
