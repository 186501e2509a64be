"""Media in memory. The joint space is that of a tiny model that knows three colours."""

import base64

import pytest

from tests.support.memory import everything, fetch, results, upload
from tests.support.model import call, say
from tests.support.processes import until
from tests.support.two_towers import make_two_towers, picture


@pytest.mark.parametrize("way", ["embedded", "split"])
def test_a_picture_is_found_by_text_or_by_a_picture_and_only_by_its_owner(launch, tmp_path, request, user, way):
    towers = make_two_towers(tmp_path / "towers")
    qdrant = request.getfixturevalue("qdrant_url") if way == "split" else None
    wakeful = launch(way, WAKEFUL_IMAGE_EMBEDDING_MODEL=towers, WAKEFUL_QDRANT_URL=qdrant)
    for number, colour in enumerate(("red", "green", "blue")):
        assert upload(wakeful, picture(colour), f"{number}.png", id=colour, user=user).is_success
    assert [results(wakeful, text, pictures=True, user=user)[0]["id"] for text in ("green", "蓝")] == ["green", "blue"]
    like = base64.b64encode(picture("red", "JPEG")).decode()
    assert results(wakeful, None, picture=like, user=user)[0]["id"] == "red"
    assert results(wakeful, "red", pictures=True) == []
    wakeful.ask(wakeful.model.on("the blue one?", call("memory_search", query="blue", pictures=True)), user=user)
    *_, found, shown = wakeful.model.requests[1].body["messages"]
    assert found["content"].startswith("blue (2.png)")
    assert "data:image/png" in str(shown)


def test_pictures_get_their_vectors_once_there_is_an_embedder(launch, tmp_path):
    wakeful = launch()
    upload(wakeful, picture("red"), "a.png", id="red")
    assert (
        "IMAGE_EMBEDDING_MODEL"
        in wakeful.http.post("/api/v1/memory/search", json={"query": "red", "pictures": True}).text
    )
    wakeful.environment["WAKEFUL_IMAGE_EMBEDDING_MODEL"] = str(make_two_towers(tmp_path / "towers"))
    wakeful.restart("memory")
    until(lambda: wakeful.search("red", pictures=True) == ["red"], "the vector")


def test_media_is_kept_once_and_goes_with_its_last_holder(wakeful, user):
    references = {upload(wakeful, picture("red"), "a.png", id=name, user=user).json()["reference"] for name in "ab"}
    [reference] = references
    wakeful.api("PUT", "memory/documents/b", {"text": f"the door {reference}", "user": user})
    wakeful.api("DELETE", f"memory/documents/a?user={user}")
    wakeful.api("PUT", "memory/documents/b", {"text": f"the front door {reference}", "user": user})
    assert fetch(wakeful, reference, user=user).content == picture("red")
    assert fetch(wakeful, reference).status_code == 404
    wakeful.api("DELETE", f"memory/documents/b?user={user}")
    assert fetch(wakeful, reference, user=user).status_code == 404


def test_the_media_of_a_conversation_is_archived_with_it_even_if_broken(wakeful, model, user):
    wakeful.add_plugin("camera", "plugin.tool(name='snap', guests=True)(lambda: Media(b'no picture', 'image/png'))")
    wakeful.ask(model.on("look", call("snap"), say("Done.")), user=user)
    [reference] = model.seen("look")[-1].results
    assert "is in memory" in wakeful.ask("/new", user=user)["reply"]
    assert fetch(wakeful, reference, user=user).content == b"no picture"
    [holder] = [each for each in everything(wakeful, user=user) if each["text"] == reference]
    wakeful.api("DELETE", f"memory/documents/{holder['id']}?user={user}")
    assert fetch(wakeful, reference, user=user).status_code == 404


@pytest.mark.parametrize(("data", "cause"), [(b"", "is empty"), (picture("red")[:60], "cut.png"), (b"text", "cut.png")])
def test_a_broken_picture_is_refused_by_name(wakeful, user, data, cause):
    response = upload(wakeful, data, "cut.png", user=user)
    assert (response.status_code, everything(wakeful, user=user)) == (400, [])
    assert cause in response.text


def test_a_file_may_be_as_large_as_the_limit_and_is_never_served_as_a_page(wakeful, user):
    data = b"<script>".ljust(50 * 2**20)
    response = fetch(wakeful, upload(wakeful, data, "page.html", user=user).json()["reference"], user=user)
    assert (response.headers["content-type"], response.content == data) == ("application/octet-stream", True)
    assert upload(wakeful, data + b" ", "page.html", user=user).status_code == 413


def test_the_media_of_a_replaced_document_goes_even_if_it_could_not_be_deleted_at_first(launch):
    wakeful = launch()
    reference = upload(wakeful, picture("red"), "a.png", id="door").json()["reference"]
    away = (wakeful.home / "media").rename(wakeful.home / "away")
    wakeful.remember({"id": "door", "text": "The door is red."})
    away.rename(wakeful.home / "media")
    assert fetch(wakeful, reference).status_code == 404
    wakeful.restart("memory")
    assert not [*(wakeful.home / "media").glob(f"*{reference[-17:-1]}")]
