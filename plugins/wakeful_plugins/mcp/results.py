"""An MCP result as a tool's."""

import base64
import json
import re

from mcp.types import CallToolResult, ContentBlock, EmbeddedResource, ResourceLink, TextContent, TextResourceContents

from wakeful_sdk import Media, ToolError, Untrusted

from .config import Server


def result_of(result: CallToolResult, server: Server) -> str | list[str | Media]:
    parts = list(map(_part_of, result.content))
    texts = [each for each in parts if isinstance(each, str)]
    media = [each for each in parts if isinstance(each, Media)]
    has_text = any(isinstance(each, TextContent) and each.text for each in result.content)
    if result.structured_content is not None and not has_text:  # the text is meant to repeat it
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = server.masked("\n".join(texts))
    if result.is_error:
        raise ToolError(text or "the tool failed, and its MCP server did not say why")
    if server.has_workspace:  # it can read back a link that the model wrote, so it vouches for none
        text = Untrusted(text)
    return [*filter(None, [text]), *media] if media else text


def _part_of(block: ContentBlock) -> str | Media:
    if isinstance(block, TextContent):
        return block.text
    if isinstance(block, ResourceLink):
        return f"{block.name}: {block.uri} {block.description or ''}".strip()
    if not isinstance(block, EmbeddedResource):
        return _media_of(block.data, block.mime_type)
    if isinstance(block.resource, TextResourceContents):
        return f"{block.resource.uri}:\n{block.resource.text}"
    return _media_of(block.resource.blob, block.resource.mime_type)


def _media_of(encoded: str, mime: str | None) -> str | Media:
    try:
        data = base64.b64decode(re.sub(r"^data:[^,]*,|\s", "", encoded) + "==", altchars=b"-_")
    except ValueError:
        data = b""
    found = re.match(r"[\w.+-]{1,60}/[\w.+-]{1,100}", (mime or "").lower(), re.ASCII)
    return Media(data, found[0] if found else "application/octet-stream") if data else "(A file that cannot be read.)"
