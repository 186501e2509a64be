"""Pictures that a client sends as `data:` URLs. No other URL is ever fetched."""

import base64
import io
from urllib.parse import unquote_to_bytes

from wakeful_common.errors import InvalidError
from wakeful_common.pictures import PICTURE_LIMIT_BYTES, mime_of_picture
from wakeful_sdk import Media

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")  # some of Pillow's other decoders start programs
_LIMIT_MEGAPIXELS = 50
_SCALED_SIDE_PIXELS = 2048


def picture_at(url: str) -> Media:
    """As it was sent if a model can take that, and else as a smaller JPEG. Raises InvalidError, with a clause."""
    head, _, payload = url.partition(",")
    if not head.lower().startswith("data:"):
        raise InvalidError("it is not a data: URL, and Wakeful fetches no other")
    try:
        data = unquote_to_bytes(payload)
        if head.lower().endswith(";base64"):
            data = base64.urlsafe_b64decode(data + b"==")  # takes both alphabets, padded or not
    except ValueError:
        raise InvalidError("its base64 cannot be read") from None
    if (mime := mime_of_picture(data)) and len(data) <= PICTURE_LIMIT_BYTES:
        return Media(data, mime)
    return Media(_as_small_jpeg(data), "image/jpeg")


def _as_small_jpeg(data: bytes) -> bytes:
    from PIL import Image, ImageOps  # heavy, so only when it is used

    try:
        picture: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if picture.width * picture.height > _LIMIT_MEGAPIXELS * 1_000_000:
            raise Image.DecompressionBombError
        picture.thumbnail((_SCALED_SIDE_PIXELS, _SCALED_SIDE_PIXELS))
        picture = ImageOps.exif_transpose(picture).convert("RGBA")
    except Image.DecompressionBombError:
        raise InvalidError(f"it has over {_LIMIT_MEGAPIXELS} megapixels") from None
    except Exception:  # each decoder has errors of its own
        raise InvalidError("it is not a whole PNG, JPEG, GIF, WebP, BMP or TIFF picture") from None
    page, jpeg = Image.new("RGB", picture.size, "white"), io.BytesIO()
    page.paste(picture, mask=picture)
    page.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()
