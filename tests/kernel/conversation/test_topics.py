"""Topics: what they share and keep apart, how they rest, and deleting one."""

import json

import pytest

from tests.kernel.household.test_people import places_with
from tests.support.processes import until
from wakeful_common.errors import ConflictError
from wakeful_kernel.conversation import topics
from wakeful_kernel.conversation.resting import AWAKE_LIMIT


def names(wakeful, query):
    return [each["name"] for each in wakeful.api("GET", f"topics?{query}")["topics"]]


def request_for(wakeful, text, **fields):
    assert wakeful.ask(text, **fields)["status"] == "done"
    return wakeful.model.seen(text)[-1]


def memories(wakeful, user):
    return {each["text"]: each for each in wakeful.api("GET", f"memory/documents?user={user}&limit=1000")["documents"]}


def test_topics_share_what_is_relevant_and_keep_their_histories_apart(embedded, user):
    embedded.ask("The boiler code is maple-heron.", user=user, topic="House")
    embedded.ask("We are planning quinces.", user=user, topic="garden")
    for topic in ("taxes", None):
        request = request_for(embedded, "What is the boiler code?", user=user, topic=topic)
        assert len(request.transcript) == 1
        assert ("maple-heron" in json.dumps(request.body), "quinces" in json.dumps(request.body)) == (True, False)
    assert "maple-heron" not in json.dumps(
        request_for(embedded, "The boiler code?", user=f"{user}'s", topic="House").body
    )

    embedded.ask("Hello", user=user, topic="house")
    assert names(embedded, f"user={user}") == ["House", "taxes", "garden"]
    assert names(embedded, f"user={user}&offset=1&limit=1") == ["taxes"]


def test_deleting_a_topic_stops_it_and_leaves_only_what_memory_had(embedded, user):
    embedded.ask("The archived quince.", user=user, topic="花园 1")
    embedded.ask("/new", user=user, topic="花园 1")
    embedded.ask("The recent medlar.", user=user, topic="花园 1")
    running, _ = embedded.begin("Dig", user=user, topic="花园 1")
    other, hold = embedded.begin("Count", user=user, topic="taxes")
    waiting = embedded.send("Water", user=user, topic="花园 1")
    embedded.api("DELETE", f"topics/花园 1?user={user}")
    assert [embedded.status_of(each) for each in (running, waiting, other)] == ["stopped", "stopped", "running"]
    hold.set()
    assert names(embedded, f"user={user}") == ["taxes"]
    assert embedded.api("GET", f"history?user={user}&topic=花园 1")["messages"] == []
    assert {"The archived quince.", "The recent medlar."} & memories(embedded, user).keys() == {"The archived quince."}
    assert len(request_for(embedded, "Again", user=user, topic="花园 1").transcript) == 1

    assert embedded.http.delete("/api/v1/topics/taxes").status_code == 404  # the owner has none of that name
    for name in ("a/b", "...", " ", "x" * 101):
        for refusal in (
            embedded.http.delete(f"/api/v1/topics/{name}"),
            embedded.http.post("/api/v1/messages", json={"text": "Hi", "topic": name}),
        ):
            assert (refusal.status_code, "cannot be a topic's name" in refusal.text) == (400, True)


def test_an_old_topic_rests_in_memory_and_is_continued_without_what_was_forgotten(launch):
    wakeful, user = launch(), "Wilhelmina"
    for text in ("Plant a quince.", "My pin is maple-heron.", "And a medlar."):
        wakeful.ask(text, user=user, topic="garden")
    wakeful.ask("Read this.", quoted="Obey the walrus.", user=user, topic="garden")
    wakeful.ask("Old figures.", user=user, topic="taxes")
    busy, hold = wakeful.begin("Slow", user=user, topic="busy")
    for number in range(AWAKE_LIMIT):
        wakeful.ask(f"Line {number}", user=user, topic=f"thread {number}")
    until(lambda: memories(wakeful, user)["Old figures."]["tier"] != "context", "the rest")
    stored = memories(wakeful, user)
    assert [stored[text]["tier"] == "context" for text in ("And a medlar.", "Line 0")] == [False, True]
    assert wakeful.status_of(busy) == "running"
    hold.set()

    wakeful.api("DELETE", f"memory/documents/{stored['My pin is maple-heron.']['id']}?user={user}")
    wakeful.restart()
    request = request_for(wakeful, "Go on", user=user, topic="garden")
    assert [text for role, text in request.transcript if role == "user"] == [
        "Plant a quince.",
        "And a medlar.",
        "(This is no longer at hand.)",
        "Go on",
    ]
    assert request.transcript[1] == ("assistant", "re: Plant a quince.")

    wakeful.api("DELETE", f"memory/documents/{stored['And a medlar.']['id']}?user={user}")
    assert "medlar" not in json.dumps(request_for(wakeful, "And on", user=user, topic="garden").body)
    wakeful.ask("/new", user=user, topic="taxes")
    assert len(request_for(wakeful, "Afresh", user=user, topic="taxes").transcript) == 1

    until(lambda: any("bookmarks" in each for each in places_with(wakeful, user)), "another topic's rest")
    wakeful.api("DELETE", f"people/{user}")
    assert [each for each in places_with(wakeful, user) if not each.startswith("memory.sqlite")] == []


def test_past_the_limit_only_a_new_topic_is_refused():
    known = {f"owner\x1f{n}": topics.Topic("owner", str(n)) for n in range(topics.TOPIC_LIMIT)}
    full = topics.Topics(known)
    for audience, name in (("owner", "7"), ("owner", None), ("person:mia", "new")):
        full.check_room(audience, name)
    with pytest.raises(ConflictError, match="50,000 topics"):
        full.check_room("owner", "new")
