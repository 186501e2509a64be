"""Which pictures a model can be shown."""

import re

from wakeful_common.limits import MIB

COUNT_LIMIT = 8
PICTURE_LIMIT_BYTES = 5 * MIB * 3 // 4  # 5 MiB in base64
TOTAL_LIMIT_BYTES = 12 * MIB

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
}


def mime_of_picture(data: bytes) -> str | None:
    """By its first bytes: providers refuse a whole request for one picture whose type is not what it claims."""
    return next((mime for mime, signature in _SIGNATURES.items() if signature.match(data)), None)
