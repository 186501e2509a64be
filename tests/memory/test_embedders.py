"""The text embedder on real models, the joint one on a tiny model, and downloads from a hub on loopback."""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from tests.support import prepare
from tests.support.processes import free_port, need_prepared
from tests.support.two_towers import make_two_towers, picture
from wakeful_common.errors import InvalidError, NotFoundError, TooLargeError
from wakeful_memory.embedders.joint import JointEmbedder
from wakeful_memory.embedders.pictures import check_picture, upright_rgb
from wakeful_memory.embedders.text import TextEmbedder

COLOURS = ["red", "green", "blue"]
FORMATS = ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"]
TEXTS = [
    "Where is the key?",
    "",
    "The boiler was serviced in March. " * 90,
    "花园里有一只猫",
    "ok 🙂 \ud83d",
    "tea " * 30,
]


def prepared(folder):
    return need_prepared(folder, "given a way to huggingface.co")


@pytest.fixture(scope="module")
def multilingual():
    return TextEmbedder(str(prepared(prepare.MULTILINGUAL)))


@pytest.fixture(params=[False, True], ids=["split", "combined"])
def joint(request, tmp_path):
    return JointEmbedder(str(make_two_towers(tmp_path, combined=request.param)))


def encoded(image, format="PNG", **options):
    data = io.BytesIO()
    image.save(data, format, **options)
    return data.getvalue()


def colour_of(joint, data):
    return max(COLOURS, key=lambda colour: np.dot(joint.embed_text(colour), joint.embed_image(data)))


@pytest.mark.slow
def test_numpy_agrees_with_onnx_on_the_same_model():
    onnx, plain = (TextEmbedder(str(prepared(each))) for each in (prepare.EMBEDDER, prepare.EMBEDDER_SAFETENSORS))
    assert np.vecdot(onnx.embed(TEXTS), plain.embed(TEXTS)).min() > 0.9999
    assert re.fullmatch("text-384-[0-9a-f]{12}", onnx.vector_name)
    assert onnx.vector_name != plain.vector_name


@pytest.mark.slow
def test_batching_changes_neither_order_nor_values(multilingual):
    alone = [multilingual.embed([text])[0] for text in TEXTS]
    assert np.allclose(multilingual.embed(TEXTS * 2), alone * 2, atol=1e-4)
    assert multilingual.embed([]) == []


@pytest.mark.slow
def test_questions_find_their_note_in_either_language(multilingual):
    english = ["The spare key is under the flowerpot.", "My daughter is allergic to peanuts.", "We fly to Rome in May."]
    chinese = ["备用钥匙在花盆下面。", "我女儿对花生过敏。", "我们五月坐飞机去罗马。"]
    questions = ["How do I unlock the door?", "What food must the child avoid?", "When is the trip to Italy?"]
    questions += ["怎么开门锁？", "孩子不能吃什么？", "什么时候去意大利旅行？"]
    for notes in (english, chinese):
        assert np.inner(multilingual.embed(questions), multilingual.embed(notes)).argmax(1).tolist() == [0, 1, 2] * 2


@pytest.mark.slow
def test_a_model_reads_only_as_far_as_it_was_trained_to(multilingual):
    def ending_counts(words):
        return not np.allclose(*multilingual.embed(["tea " * words + end for end in ("cat", "war")]), atol=1e-5)

    assert ending_counts(120)
    assert not ending_counts(130)


@pytest.mark.slow
def test_an_unusable_model_says_why(tmp_path):
    with pytest.raises(NotFoundError, match=r"model\.onnx, model\.safetensors"):
        TextEmbedder(str(tmp_path))
    (make_two_towers(tmp_path) / "model.safetensors").touch()
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mpnet"}))
    with pytest.raises(InvalidError, match="BERT"):
        TextEmbedder(str(tmp_path))
    with pytest.raises(InvalidError, match="not a CLIP model"):
        JointEmbedder(str(prepared(prepare.EMBEDDER)))


def test_words_find_the_picture_of_their_colour(joint):
    pictures = [joint.embed_image(picture(colour)) for colour in COLOURS]
    for texts in (COLOURS, ["红色", "绿色的", "蓝"], [f"a {colour} thing" + " and so on" * 99 for colour in COLOURS]):
        assert np.inner([joint.embed_text(text) for text in texts], pictures).argmax(1).tolist() == [0, 1, 2]
    assert re.fullmatch("image-4-[0-9a-f]{12}", joint.vector_name)


@pytest.mark.parametrize(("combined", "seen"), [(False, "red"), (True, "blue")])
def test_a_picture_is_cropped_or_squeezed_as_the_config_says(tmp_path, combined, seen):
    banner = Image.new("RGB", (500, 100), "blue")
    banner.paste("red", (200, 0, 300, 100))
    assert colour_of(JointEmbedder(str(make_two_towers(tmp_path, combined))), encoded(banner)) == seen


def test_every_format_mode_and_shape_is_embedded(joint):
    blue = Image.new("RGB", (40, 30), "blue")
    odd = [encoded(blue.convert(mode), format) for mode, format in [("P", "PNG"), ("CMYK", "JPEG"), ("RGBA", "WEBP")]]
    odd += [encoded(blue.resize(size)) for size in [(1, 1), (200_000, 1), (1, 200_000)]]
    odd.append(encoded(blue, "JPEG", exif=b"Exif\0\0broken"))
    for data in [picture("blue", format) for format in FORMATS] + odd:
        check_picture(data, "photo")
        assert colour_of(joint, data) == "blue"


@pytest.mark.parametrize(
    ("mode", "value", "format", "options", "seen"),
    [
        ("RGBA", (0, 0, 0, 0), "PNG", {}, 255),
        ("LA", (0, 0), "PNG", {}, 255),
        ("P", 0, "GIF", {"transparency": 0}, 255),
        ("1", 1, "TIFF", {}, 255),
        ("I;16", 100 * 257, "PNG", {}, 100),
        ("I;16B", 100 * 257, "TIFF", {}, 100),
        ("F", 0.4, "TIFF", {}, 102),
    ],
)
def test_transparency_is_white_and_deep_greys_are_scaled(mode, value, format, options, seen):
    data = encoded(Image.new(mode, (4, 4), value), format, **options)
    assert upright_rgb(data, 4).getpixel((0, 0)) == pytest.approx((seen,) * 3, abs=1)


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert upright_rgb(encoded(Image.new("RGB", (40, 20)), "JPEG", exif=exif), 40).size == (20, 40)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_picture_is_refused_by_name(format):
    data = encoded(Image.effect_noise((200, 200), 50).convert("RGB"), format)
    for length in (0, 20, len(data) // 2):
        with pytest.raises(InvalidError, match=r"cat\.img"):
            check_picture(data[:length], "cat.img")


@pytest.mark.parametrize("format", ["EPS", "ICO", "PPM"])
def test_other_decoders_are_not_tried(format):
    with pytest.raises(InvalidError):
        check_picture(picture("red", format), "photo")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [7100, 10_000, 20_000])
def test_a_huge_picture_is_refused_by_its_header(side):
    header = bytearray(picture("red", "BMP")[:54])
    header[18:26] = side.to_bytes(4, "little") * 2
    with pytest.raises(TooLargeError, match=r"poster.*50 megapixels"):
        check_picture(bytes(header), "poster")


def test_checking_a_picture_loads_no_model_runtime():
    code = "import sys, wakeful_memory.embedders.pictures; assert 'onnxruntime' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


class HubRequest(BaseHTTPRequestHandler):
    def do_HEAD(self):
        file = self.path.split("/", 5)[5]
        self.server.requests.append((self.command, file))
        path = self.server.folder / file
        data = path.read_bytes() if path.is_file() else b""
        self.send_response(403 if file == self.server.refused else 200 if data else 404)
        self.send_header("Content-Length", str(len(data)))
        if data:
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("X-Repo-Commit", "c" * 40)
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubRequest) as server:
        server.folder, server.requests, server.refused = make_two_towers(tmp_path / "hub", combined=True), [], None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def load_by_name(port, home):
    """In a process of its own, because the hub's client reads its variables once. Returns the failure, if any."""
    code = "from wakeful_memory.embedders.joint import JointEmbedder; JointEmbedder('acme/colours')"
    environment = {"PATH": os.environ["PATH"], "HF_HOME": str(home), "HF_ENDPOINT": f"http://127.0.0.1:{port}"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    return result.stderr.splitlines()[-1] if result.returncode else None


@pytest.mark.parametrize("cut_at", ["preprocessor_config.json", "onnx/model.onnx"])
@pytest.mark.slow
def test_a_cut_download_is_finished_later_and_then_needs_no_hub(hub, tmp_path, cut_at):
    hub.refused = cut_at
    assert "HTTP 403" in load_by_name(hub.server_port, tmp_path)
    hub.refused = None
    assert load_by_name(hub.server_port, tmp_path) is None
    assert hub.requests.count(("GET", "tokenizer.json")) == hub.requests.count(("GET", cut_at)) == 1
    hub.requests.clear()
    assert load_by_name(hub.server_port, tmp_path) is None
    assert not hub.requests


def test_with_no_hub_and_no_cache_the_failure_is_quick_and_clear(tmp_path):
    started = time.monotonic()
    assert re.search("acme/colours could not be downloaded.*refused", load_by_name(free_port(), tmp_path))
    assert time.monotonic() - started < 15
