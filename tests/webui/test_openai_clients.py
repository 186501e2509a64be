"""What apps need of the OpenAI route: pictures, and a token for one person."""

import base64
import hashlib
import io
import random
import socket

import openai
import pytest
from PIL import Image

from tests.support.processes import until
from tests.support.wakeful import TOKEN, unique


def complete(wakeful, *contents, token=TOKEN, **options):
    """The contents are the user's and the assistant's in turn."""
    messages = [{"role": ("user", "assistant")[n % 2], "content": each} for n, each in enumerate(contents)]
    with openai.OpenAI(base_url=f"{wakeful.url}/v1", api_key=token) as client:
        return client.chat.completions.create(model="wakeful", messages=messages, **options).choices[0].message.content


def png(seed, size=(4, 4), **options):
    noise, file = random.Random(seed).randbytes(size[0] * size[1] * 3), io.BytesIO()
    Image.frombytes("RGB", size, noise).save(file, "PNG", compress_level=0, **options)
    return file.getvalue()


def at(url):
    return {"type": "image_url", "image_url": {"url": url}}


def inline(data):
    return at(f"data:image/png;base64,{base64.b64encode(data).decode()}")


def shown(request):
    """The pictures of each message after the system's."""
    contents = [each["content"] if isinstance(each["content"], list) else [] for each in request.body["messages"][1:]]
    urls = [[part["image_url"]["url"] for part in parts if "image_url" in part] for parts in contents]
    return [[base64.b64decode(url.partition(",")[2]) for url in each] for each in urls]


def test_pictures_reach_the_model_where_they_were_sent_and_are_not_kept(wakeful, model):
    first, second = png("first"), png("second")
    complete(wakeful, [inline(first)], "Dots.", [{"type": "text", "text": "and this?"}, inline(second)])
    assert shown(model.requests[0]) == [[first], [], [second]]
    assert model.requests[0].text.endswith("and this?")

    digest = hashlib.sha256(second).hexdigest()[:16]
    until(lambda: wakeful.http.get(f"/api/v1/memory/media/{digest}").status_code == 404, "the picture to go")
    stored = b"".join(path.read_bytes() for path in wakeful.home.glob("*.sqlite*"))
    assert second not in stored
    assert base64.b64encode(second) not in stored


def test_the_newest_pictures_are_shown_and_the_model_is_told_of_the_rest(embedded, model):
    pictures = [png(number) for number in range(10)]
    complete(embedded, list(map(inline, pictures[:5])), "Five.", list(map(inline, pictures[5:])))
    assert shown(model.requests[0]) == [pictures[2:5], [], pictures[5:]]
    assert str(model.requests[0].body).count("only the newest are shown") == 2


def test_photographs_are_scaled_down_and_turned_upright(embedded, model):
    on_its_side = Image.Exif()
    on_its_side[0x0112] = 6
    photograph = inline(png("photograph", (4096, 600), exif=on_its_side))
    complete(embedded, [photograph], "A wall.", [photograph])  # over the other routes' limit on a body
    [scaled] = [picture for pictures in shown(model.requests[0]) for picture in pictures]
    assert Image.open(io.BytesIO(scaled)).size == (300, 2048)


def test_an_unusable_part_is_refused_once_and_never_fetched(embedded, model):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        unusable = [
            (at(f"http://127.0.0.1:{listener.getsockname()[1]}/cat.png"), "not a data: URL"),
            (at("data:image/png;base64,A"), "base64 cannot be read"),
            (inline(b"<svg/>"), "not a whole PNG"),
            ({"type": "image_url", "image_url": None}, "not a data: URL"),
            ({"type": "file", "file": {"file_id": "1"}}, "'file'"),
        ]
        for part, cause in unusable:
            with pytest.raises(openai.BadRequestError, match=cause):
                complete(embedded, [part])
            assert complete(embedded, [part], "Sorry.", "never mind") == "re: never mind"
            assert cause in model.requests[-1].transcript[0][1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("route", ["owner/client-token", "people/{}/client-token", "people/{}/sign-in"])
def test_a_token_for_one_person_has_their_memory_whatever_user_says(wakeful, model, user, route):
    holder, code = None if route.startswith("owner") else user, unique("maple")
    [note] = wakeful.remember({"text": f"The boiler code is {code}."}, user=holder)
    wakeful.remember({"text": "The boiler code is not for you."}, user="neighbour")
    token = wakeful.api("POST", route.format(user))["token"]
    for odd in ("01JCONVERSATION", "neighbour", "", {"id": 7}, "x" * 1000):
        complete(wakeful, "boiler code?", token=token, user=odd)
        assert code in str(model.requests[-1].body)
        assert "not for you" not in str(model.requests[-1].body)
    wakeful.http.delete(f"/api/v1/memory/documents/{note}")


@pytest.mark.parametrize("whose", ["owner", "people/kid"])
def test_a_client_token_reaches_only_the_openai_route(embedded, whose):
    token = embedded.api("POST", f"{whose}/client-token")["token"]

    def status(method, path, **headers):
        return embedded.http.request(method, path, headers={"Authorization": f"Bearer {token}"} | headers).status_code

    for path in ("me", "history", "events", "memory/documents", "people", "approvals", "providers"):
        assert status("GET", f"/api/v1/{path}") == 403
    assert status("POST", "/api/v1/messages") == status("POST", "/api/v1/owner/client-token") == 403
    assert embedded.http.post("/api/v1/sign-in", json={"token": token}).status_code == 401
    assert status("GET", "/v1/models", Authorization="", Cookie=f"wakeful_session={token}") == 401

    assert status("GET", "/v1/models", Host="host.docker.internal:8080") == 200
    assert status("GET", "/", Host="host.docker.internal:8080") == 403
    assert status("GET", "/v1/models", Host="host.docker.internal:8080", Authorization="Bearer client_wrong") == 401


def test_client_tokens_and_sign_ins_end_apart_and_outlive_a_restart(launch, model):
    wakeful = launch()
    routes = ["people/kid/sign-in", "people/kid/client-token", "people/kid/client-token", "owner/client-token"]
    tokens = [wakeful.api("POST", route)["token"] for route in routes]

    def working():
        return [wakeful.http.get("/v1/models", headers={"Authorization": f"Bearer {t}"}).is_success for t in tokens]

    wakeful.restart()
    assert working() == [True, False, True, True]
    wakeful.ask(f"my token is {tokens[3]}")
    assert tokens[3] not in str(model.requests[-1].body)
    wakeful.api("DELETE", "people/kid/client-token")
    assert working() == [True, False, False, True]
    people = wakeful.api("GET", "people")["people"]
    assert [(each["has_sign_in"], each["has_client_token"]) for each in people] == [(False, True), (True, False)]
    wakeful.api("DELETE", "owner/client-token")
    assert working() == [True, False, False, False]
