"""The plugins weather, image_gen and video_gen, which share one Wakeful, against loopback servers."""

import base64
import hashlib
import re

import pytest

from tests.plugins.servers import image_gen, video_gen
from tests.plugins.servers.canned import Answer, CannedServer
from tests.plugins.servers.video_gen import JOB, MP4, interaction
from tests.plugins.servers.weather import REPORT, Wttr
from tests.support.model import call
from tests.support.wakeful import unique

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "weather,image_gen,video_gen", "no_proxy": "127.0.0.1"}
UNTIL_DOWNLOAD = [None] * 4  # the start, a poll, the file's state, and the fetch's look at the job

_STUDIO = f"""
@plugin.backend("image_generation", "painter")
class Painter:
    def generate(self, prompt, shape):
        return Media({image_gen.PNG!r}, "image/png")
@plugin.backend("video_generation", "camera")
class Camera:
    def start(self, prompt, shape, seconds):
        return "take-1"
    def poll(self, job):
        return {{"state": "done" if job == "take-1" else "finished"}}
    def fetch(self, job):
        return Media(job.encode(), "video/webm")
"""


def told(wakeful, tool, **arguments):
    """A picture follows its tool's result as a user's message, which `use` would take for another input."""
    wakeful.ask(wakeful.model.on(unique("make it"), call(tool, **arguments)))
    return [each for each in wakeful.model.requests[-1].body["messages"] if each["role"] == "tool"][-1]["content"]


def is_reference(result, mime, data):
    found = re.fullmatch(rf"\[{mime} (\w+)\]", result.strip())
    return found and hashlib.sha256(data).hexdigest().startswith(found[1])


@pytest.fixture(scope="module")
def _servers(_shared_embedded):
    with Wttr() as wttr, image_gen.Images() as images, video_gen.Gemini() as videos:
        _shared_embedded.configure("weather", url=wttr.url, city="Oslo")
        _shared_embedded.configure("image_gen", url=f"{images.url}/v1", api_key=image_gen.KEY)
        _shared_embedded.configure("video_gen", url=f"{videos.url}/v1", api_key=video_gen.KEY)
        yield {"wttr": wttr, "images": images, "videos": videos}


@pytest.fixture
def wttr(_servers):
    return _servers["wttr"].reset()


@pytest.fixture
def images(_servers):
    return _servers["images"].reset()


@pytest.fixture
def videos(_servers):
    return _servers["videos"].reset()


@pytest.fixture
def elsewhere():
    with CannedServer() as server:
        yield server


def test_a_guest_gets_the_weather_at_home(embedded, wttr, user):
    [result] = embedded.results_of(call("weather_now"), user=user)
    assert "Near Oslo, Norway:\nlight snow, -5°C, feels like -10°C; wind 16 km/h NNE; humidity 81%" in result
    assert wttr.requests[0].path == "/Oslo?format=j1"


def test_a_forecast_is_a_line_a_day(embedded, wttr):
    result = embedded.use("weather_forecast", place="São Paulo/SP?", days=2, units="imperial")
    assert (
        "Tue 2027-01-05: 28°F to 41°F; morning partly cloudy, 34°F; afternoon partly cloudy, 37°F; evening light snow, "
        "41°F; chance of rain 42%; chance of snow 70%; wind up to 13 mph; sun 09:16 AM to 03:27 PM"
    ) in result
    assert "2027-01-06" not in result
    assert wttr.requests[0].path == "/S%C3%A3o%20Paulo%20SP?format=j1"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Answer(REPORT, 404), "does not know 'Olso'"),
        (Answer(b"Unknown location; please try ~59.9,10.7", 404), "no data for Olso just now"),
        (Answer(b"Sorry, no more queries today"), "gave no report"),
        (Answer(REPORT | {"current_condition": []}), "gave no report"),
        (Answer(status=503), "busy or down"),
        (Answer(bytes(2**20 + 1)), "over 1 MiB"),
        (Answer(b"{", headers={"Content-Length": 9}), "cannot be reached"),
    ],
)
def test_weather_failures_are_explained(embedded, wttr, answer, words):
    wttr.next_answers = [answer]
    assert words in embedded.use("weather_now", place="Olso")


def test_no_request_is_made_for_what_is_no_place(embedded, wttr):
    assert "not the name of a place" in embedded.use("weather_now", place="?")
    assert wttr.requests == []


def test_an_image_is_asked_for_as_openais_own_client_does(embedded, images):
    openai = pytest.importorskip("openai")
    assert is_reference(told(embedded, "image_generate", prompt="A fox", shape="portrait"), "image/png", image_gen.PNG)
    with openai.OpenAI(api_key=image_gen.KEY, base_url=f"{images.url}/v1") as client:
        client.images.generate(model="gpt-image-2.6-flare", prompt="A fox", size="1024x1536", quality="auto")
    ours, theirs = images.requests
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    assert ours.body["model"] in openai.types.ImageModel.__args__
    assert openai.types.ImagesResponse.model_validate(image_gen.REPLY).data


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (image_gen.error(400, "moderation_blocked", "Not that."), "content rules; tell the user. It said: Not that."),
        (image_gen.error(429, "rate_limit_exceeded", **{"Retry-After": "12"}), "try again in 12 s"),
        (image_gen.error(429, "insufficient_quota"), "out of credit"),
        (image_gen.error(401, "invalid_api_key"), "does not accept the key"),
        (Answer(b"<html>", 502), "is failing"),
        (Answer({"created": 1, "data": [{"b64_json": "AAAA"}]}), "held no image"),
    ],
)
def test_image_failures_are_explained_and_not_retried(embedded, images, answer, words):
    images.next_answers = [answer]
    assert words in embedded.use("image_generate", prompt="A fox")
    assert len(images.requests) == 1


@pytest.mark.parametrize(
    ("tool", "name", "server", "cost_usd"),
    [
        ("image_generate", "image_gen:gpt-image-2.6-flare", "images", 0.25),
        ("video_generate", "video_gen:gemini-omni-1.2-flash", "videos", 1),
    ],
)
def test_what_is_made_counts_and_a_spent_cap_orders_nothing(embedded, request, tool, name, server, cost_usd):
    def spent_usd():
        return sum(day["models"][name]["cost_usd"] for day in embedded.api("GET", "usage")["days"])

    server = request.getfixturevalue(server)
    told(embedded, tool, prompt="A fox")
    embedded.api("PUT", f"prices/{name}", {"unit_price": 0.25})
    server.next_answers = [Answer(status=429)]
    for _ in ("refused", "made"):
        told(embedded, tool, prompt="A fox")
    assert spent_usd() == cost_usd

    server.reset()
    embedded.api("PUT", "usage/cap", {"daily_cap_usd": 0.25})
    result = told(embedded, tool, prompt="A fox")
    embedded.api("PUT", "usage/cap", {"daily_cap_usd": None})
    assert (f"{name} cannot be used: today's cap of $0.25 is spent" in result, server.requests) == (True, [])


def test_oversized_results_are_refused(embedded, images, videos):
    images.next_answers = [Answer(bytes(25 * 2**20))]
    assert "over 24 MiB" in embedded.use("image_generate", prompt="A fox")
    videos.next_answers = [*UNTIL_DOWNLOAD, Answer(bytes(49 * 2**20))]
    assert "over the limit of 48 MiB" in embedded.use("video_generate", prompt="Waves")


def test_a_video_is_asked_for_as_googles_own_client_does(embedded, videos):
    genai = pytest.importorskip("google.genai")
    assert is_reference(embedded.use("video_generate", prompt="Waves", shape="portrait"), "video/mp4", MP4)
    ours, videos.requests = videos.requests, []
    with genai.Client(vertexai=False, api_key=video_gen.KEY, http_options={"base_url": videos.url}) as client:
        video = {"type": "video", "aspect_ratio": "9:16", "duration": "4s", "delivery": "uri"}
        started = client.interactions.create(
            model="gemini-omni-1.2-flash", input="Waves", response_format=video, background=True
        )
        uri = client.interactions.get(started.id).output_video.uri
        assert (client.files.get(name=uri).state.name, client.files.download(file=uri)) == ("ACTIVE", MP4)
    assert ours[0].body == videos.requests[0].body
    assert {each.path for each in ours} == {each.path.removesuffix("?stream=false") for each in videos.requests}


def test_a_video_may_come_within_the_reply(embedded, videos):
    inline = interaction("completed", {"type": "video", "data": base64.b64encode(MP4).decode()})
    videos.next_answers = [None, interaction("queued"), inline, inline]
    assert is_reference(embedded.use("video_generate", prompt="Waves"), "video/mp4", MP4)
    assert len(videos.requests) == 4


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ([video_gen.error(429, "RESOURCE_EXHAUSTED", "Too many.")], "rate limit or quota"),
        ([video_gen.error(400, "INVALID_ARGUMENT", "API key not valid.")], "does not accept the key"),
        ([Answer(b"<html>")], "makes no sense"),
        ([None, interaction("completed", {"type": "text", "text": "No celebrities."})], "made: No celebrities."),
        ([None, interaction("completed")], "content rules may have held it back"),
        ([None, interaction("failed", errors=[{"message": "It broke."}])], "made: It broke."),
        ([None, None, Answer({"state": "PROCESSING"}), None, Answer({"state": "FAILED"})], "could not process"),
        ([*UNTIL_DOWNLOAD, Answer(b"<html>")], "other than an MP4"),
    ],
)
def test_video_failures_are_explained(embedded, videos, answers, words):
    videos.next_answers = list(answers)
    assert words in embedded.use("video_generate", prompt="Waves")


def test_a_video_outlasts_an_outage(embedded, videos):
    outage = video_gen.error(503, "UNAVAILABLE", "Later.")
    videos.next_answers = [None, *[outage] * 4]
    assert f"video_collect with the job {JOB}" in embedded.use("video_generate", prompt="Waves")
    assert is_reference(embedded.use("video_collect", job=JOB), "video/mp4", MP4)
    assert sum(each.body is not None for each in videos.requests) == 1
    assert "not a job" in embedded.use("video_collect", job="my video")


def test_a_redirect_takes_no_key_along(embedded, images, videos, elsewhere):
    images.next_answers = [Answer(status=307, headers={"Location": elsewhere.url})]
    assert "redirects elsewhere" in embedded.use("image_generate", prompt="A fox")
    videos.next_answers = [*UNTIL_DOWNLOAD, Answer(status=302, headers={"Location": f"{elsewhere.url}/v?sig=a%2Fb"})]
    elsewhere.next_answers = [Answer(MP4)]
    assert is_reference(embedded.use("video_generate", prompt="Waves"), "video/mp4", MP4)
    [asked] = elsewhere.requests
    assert (asked.path, video_gen.KEY in str(asked)) == ("/v?sig=a%2Fb", False)


@pytest.mark.parametrize(
    ("name", "key", "tool", "mime", "data"),
    [
        pytest.param("image_gen", image_gen.KEY, "image_generate", "image/png", image_gen.PNG, id="image"),
        pytest.param("video_gen", video_gen.KEY, "video_generate", "video/webm", b"take-1", id="video"),
    ],
)
@pytest.mark.usefixtures("_servers")
def test_with_no_key_there_are_tools_only_for_another_back_end(embedded, name, key, tool, mime, data):
    assert embedded.api("GET", f"plugins/{name}/settings")["secrets_set"] == ["api_key"]
    try:
        bare = embedded.configure(name, api_key=None)
        assert (bare["state"], bare["tools"]) == ("unconfigured", [])
        embedded.configure(name, other_backend=True)
        embedded.add_granted("studio", _STUDIO, "backends")
        assert is_reference(told(embedded, tool, prompt="Anything"), mime, data)
        if name == "video_gen":
            assert "back end gave no state for the job take-2" in embedded.use("video_collect", job="take-2")
    finally:
        embedded.configure(name, api_key=key, other_backend=None)
