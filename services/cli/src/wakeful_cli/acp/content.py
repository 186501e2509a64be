"""A prompt's blocks as one message."""

import base64
import re
from typing import NamedTuple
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


class Message(NamedTuple):
    words: str
    quoted: str


async def message_of(blocks: list[Block], session: Session) -> Message:
    """Editors split a sentence around each mention, so a mark takes the file's place.

    Its name and its text are quoted under that mark, since the person did not write them.
    """
    sentence, quotations = "", list[str]()
    for block in blocks:
        part, about = f"[file {len(quotations) + 1}]", None
        match block:
            case schema.TextContentBlock():
                part = block.text
            case schema.ResourceContentBlock():
                about = f"{block.name}, at {block.uri}"
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as file):
                about = f"{file.uri}:\n{fenced(file.text)}"
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as file):
                part, about = await _attach(session, file.blob, file.mime_type, file.uri), _name_in(file.uri)
            case schema.ImageContentBlock():
                part, about = await _attach(session, block.data, block.mime_type, block.uri), _name_in(block.uri or "")
            case schema.AudioContentBlock():
                part = await _attach(session, block.data, block.mime_type, None)
        if about:
            quotations.append(f"{part} is {about}")
        sentence += " " * bool(sentence[-1:].strip() and part[:1].strip()) + part
    if not sentence.strip():
        raise InvalidError("The prompt is empty.")
    return Message(sentence, "\n\n".join(quotations))


def fenced(text: str) -> str:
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
    return str(attached["reference"])
