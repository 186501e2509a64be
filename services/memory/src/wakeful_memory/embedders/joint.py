"""Text and pictures in one space, from a CLIP-family ONNX model, by Hugging Face name or from a folder."""

from typing import Any

import numpy as np
from PIL import Image

from wakeful_common.errors import InvalidError
from wakeful_memory.embedders.files import find_model, read_config
from wakeful_memory.embedders.pictures import upright_rgb
from wakeful_memory.embedders.runtime import (
    Floats,
    Inputs,
    OnnxModel,
    TextTokenizer,
    text_inputs,
    unit_length,
    vector_name_for,
)

_TOKEN_LIMIT = 77
_PREPROCESSOR = "preprocessor_config.json"
_CLIP_SIDE = 224
_CLIP_MEAN, _CLIP_DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)

# Separate towers come first, as a combined model runs both for every call. 8-bit weights are a quarter of the size.
_LAYOUTS = [
    tuple(f"{folder}{tower}{precision}.onnx" for tower in towers)
    for folder in ("onnx/", "")
    for towers in (("text_model", "vision_model"), ("model",))
    for precision in ("_quantized", "")
]


class JointEmbedder:
    """A CLIP model, which embeds pictures and texts in one space. It blocks, and may download."""

    def __init__(self, name: str) -> None:
        folder, layout = find_model(name, [_PREPROCESSOR], _LAYOUTS)
        towers = [OnnxModel(folder / file) for file in layout]
        self._text_tower, self._image_tower = towers[0], towers[-1]
        if "text_embeds" not in self._text_tower.outputs or "image_embeds" not in self._image_tower.outputs:
            raise InvalidError(f"{name} is not a CLIP model: it lacks the outputs text_embeds and image_embeds")
        self._tokens = TextTokenizer(folder, _TOKEN_LIMIT)
        self._pixels = _PicturePreprocessor(read_config(folder / _PREPROCESSOR))
        # A combined model wants both inputs, whichever output is asked for.
        self._blanks = {**text_inputs([self._tokens.of("")]), "pixel_values": self._pixels.of(Image.new("RGB", (1, 1)))}
        self.vector_name = vector_name_for("image", len(self._run(self._image_tower, {}, "image_embeds")), name)

    def embed_text(self, text: str) -> list[float]:
        return self._run(self._text_tower, text_inputs([self._tokens.of(text)]), "text_embeds")

    def embed_image(self, data: bytes) -> list[float]:
        picture = upright_rgb(data, least_side=2 * max(self._pixels.size))
        return self._run(self._image_tower, {"pixel_values": self._pixels.of(picture)}, "image_embeds")

    def _run(self, tower: OnnxModel, inputs: Inputs, output: str) -> list[float]:
        vector: list[float] = unit_length(tower.run({**self._blanks, **inputs}, output))[0].tolist()
        return vector


class _PicturePreprocessor:
    """Prepares a picture as the model's config says. CLIP crops to the centre; Chinese-CLIP squeezes the whole."""

    def __init__(self, config: dict[str, Any]) -> None:
        resize = config.get("size", _CLIP_SIDE)
        self._resized = _width_and_height(resize)
        self._keeps_shape = isinstance(resize, int) or "shortest_edge" in resize
        crops = config.get("do_center_crop", True)
        self.size = _width_and_height(config.get("crop_size", resize)) if crops else self._resized
        self._resample = Image.Resampling(config.get("resample", Image.Resampling.BICUBIC))
        self._scale = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
        normalises = config.get("do_normalize", True)
        self._mean = config.get("image_mean", _CLIP_MEAN) if normalises else 0
        self._deviation = config.get("image_std", _CLIP_DEVIATION) if normalises else 1

    def of(self, picture: Image.Image) -> Floats:
        # Cropping first keeps a long thin picture from being blown up to gigabytes.
        width, height = picture.size
        scaled = (min(picture.size),) * 2 if self._keeps_shape else picture.size
        across = min(width, scaled[0] * self.size[0] / self._resized[0])
        down = min(height, scaled[1] * self.size[1] / self._resized[1])
        box = ((width - across) / 2, (height - down) / 2, (width + across) / 2, (height + down) / 2)
        values = np.asarray(picture.resize(self.size, self._resample, box, reducing_gap=3), np.float32)
        return np.ascontiguousarray(
            ((values * self._scale - self._mean) / self._deviation).transpose(2, 0, 1)[None], np.float32
        )


def _width_and_height(size: int | dict[str, int]) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    return size.get("width") or size["shortest_edge"], size.get("height") or size["shortest_edge"]
