"""What goes wrong with memory elsewhere. The split way runs on Neo4j, Redis, NATS and the Qdrant stand-in."""

import shutil

import pytest

from tests.support import prepare, servers
from tests.support.memory import EAGER, await_tier, everything, fact, notes_for, prompt_for, results, texts_in
from tests.support.model import call, say
from tests.support.processes import need_prepared, until
from tests.support.two_towers import make_two_towers
from tests.support.wakeful import unique

pytestmark = pytest.mark.slow

SETTINGS = EAGER | {"WAKEFUL_EMBEDDING_MODEL": prepare.EMBEDDER, "WAKEFUL_RECALL_TIMEOUT_S": 20}

one_way = pytest.mark.parametrize("_shared", ["embedded"], indirect=True)  # neither bus nor store plays a part


def distil(wakeful, user, text, *facts, **fields):
    wakeful.model.facts[text] = "".join(fact(*each) for each in facts)
    [document_id] = wakeful.remember({"text": text, **fields}, user=user)
    await_tier(wakeful, "graph", text, user=user)
    return document_id


def read_by_distiller(model):
    return "\n".join(request.text for request in model.requests if request.is_distilling)


def test_a_contradiction_makes_the_newer_current_and_the_older_history(wakeful, user):
    distil(wakeful, user, "I moved to Lisbon.", ("I", "lives in", "Lisbon"), at="2025-06-01T00:00:00Z")
    distil(wakeful, user, "I live in Berlin.", ("I", "lives in", "Berlin"), at="2021-01-01T00:00:00Z")  # told later
    newer, older = results(wakeful, "Where do I live?", user=user)
    assert [(each["object"], each["until"]) for each in newer["facts"]] == [("Lisbon", None)]
    assert [(each["object"], each["until"][:10]) for each in older["facts"]] == [("Berlin", "2025-06-01")]
    notes = notes_for(wakeful, "Where do I live?", user=user)
    assert "Lisbon" in notes[0]
    assert "No longer so since 2025-06-01" in notes[1]


@one_way
def test_a_second_hobby_does_not_retire_the_first(wakeful, user):
    distil(wakeful, user, "My hobby is chess.", ("I", "hobby", "chess"), at="2021-01-01T00:00:00Z")
    distil(wakeful, user, "My hobby is rowing.", ("I", "hobby", "rowing"), at="2025-01-01T00:00:00Z")
    assert [each["until"] for found in results(wakeful, "hobby", user=user) for each in found["facts"]] == [None, None]


@one_way
def test_the_extractor_reads_new_input_only(wakeful, model, user):
    distil(wakeful, user, "The boiler code is maple-heron.", ("boiler", "code", "maple-heron"))
    wakeful.add_plugin("lookup", "plugin.tool(name='look', guests=True)(lambda: 'a tool said quince')")
    model.requests.clear()
    asked = model.on("What is the boiler code?", call("look"), say("It is maple-heron."))
    assert "maple-heron" in prompt_for(wakeful, asked, user=user)
    wakeful.ask("/new", user=user)
    distil(wakeful, user, "Bins go out on Tuesday.", ("bins", "day", "Tuesday"))
    assert asked in read_by_distiller(model)
    for other in ("maple-heron", "quince", "<context>", "Use a tool when"):
        assert other not in read_by_distiller(model)
    assert not any("tools" in request.body for request in model.requests if request.is_distilling)


def test_one_persons_secret_is_never_returned_to_another(wakeful, user):
    distil(wakeful, user, "My surprise party for the lodger is in Porto.", ("surprise party", "place", "Porto"))
    wakeful.ask("The surprise party in Porto costs a lot.", user=user)
    other = unique("person")
    distil(wakeful, other, "I like a surprise party.", ("I", "likes", "surprise party"))
    for whose in ({"user": other}, {}):
        assert "Porto" not in str(results(wakeful, "Where is the surprise party?", **whose))
        assert "Porto" not in prompt_for(wakeful, "Where is the surprise party?", **whose)
        assert "Porto" not in wakeful.results_of(call("memory_search", query="surprise party"), **whose)[0]


@pytest.mark.parametrize("store", ["embedded", "server"])
def test_an_embedder_of_another_size_is_detected_and_memory_is_embedded_again(launch, tmp_path, store):
    tiny = make_two_towers(tmp_path / "tiny")
    shutil.copy(next(tiny.rglob("text_model*.onnx")), tiny / "model.onnx")
    with servers.qdrant_stand_in(tmp_path) as qdrant:
        wakeful = launch(WAKEFUL_EMBEDDING_MODEL=tiny, WAKEFUL_QDRANT_URL=qdrant.url if store == "server" else None)
        wakeful.remember({"id": "dog", "text": "Our puppy sees the vet."}, {"id": "door", "text": "The door is red."})
        assert "by meaning" in wakeful.services()["memory"]["detail"]
        wakeful.environment["WAKEFUL_EMBEDDING_MODEL"] = str(
            need_prepared(prepare.EMBEDDER, "given a way to huggingface.co")
        )
        wakeful.restart("memory")
        assert wakeful.search("puppy")[0] == "dog"
        until(lambda: wakeful.search("dog doctor")[:1] == ["dog"], "the new vectors")
        until(lambda: "wait" not in wakeful.services()["memory"]["detail"], "the status")
        assert wakeful.services()["memory"]["problem"] is None


def test_chinese_is_found_alone_and_beside_other_scripts(wakeful, user):
    wakeful.remember({"id": "wifi", "text": "家里的WiFi名字是Heron5"}, {"id": "bins", "text": "周二倒垃圾"}, user=user)
    assert [wakeful.search(query, user=user)[0] for query in ("名字是什么？", "ｗｉｆｉ", "heron5", "垃圾")] == [
        "wifi"
    ] * 3 + ["bins"]


def test_a_deleted_memory_is_gone_from_all_tiers(wakeful, model, user):
    code = distil(wakeful, user, "The boiler code is maple-heron.", ("boiler", "code", "maple-heron"))
    distil(wakeful, user, "The boiler is in the cellar.", ("boiler", "located in", "cellar"))
    archived = wakeful.ask(model.on("boiler code?", say("It is maple-heron.")), user=user)
    wakeful.ask("/new", user=user)
    recent = wakeful.ask(model.on("boiler code again?", say("Still maple-heron.")), user=user)
    assert {each["tier"] for each in results(wakeful, "maple-heron", user=user) if "maple" in each["text"]} == {
        "context",
        "document",
        "graph",
    }

    wakeful.api("DELETE", f"memory/documents/{code}?user={user}")
    seen = [everything(wakeful, user=user), results(wakeful, "boiler code", user=user)]
    seen += [wakeful.message(archived["id"]), wakeful.message(recent["id"]), prompt_for(wakeful, "boiler?", user=user)]
    assert "maple" not in str(seen)
    assert "cellar" in seen[-1]
    wakeful.remember({"id": code, "text": "Bins go out on Tuesday."}, user=user)  # which a leftover fact would lead to
    assert "Bins" not in str(notes_for(wakeful, "What is the boiler's code?", user=user))


@pytest.mark.parametrize("answer", ["", "[]", "Sorry, I cannot {", fact("Atlantis", "lies in", "Narnia")])
@one_way
def test_a_document_stays_if_distillation_gives_nothing(wakeful, model, user, answer):
    model.facts[text := unique("The meter reads")] = answer
    wakeful.remember({"text": text}, user=user)
    until(lambda: text in read_by_distiller(model), "the request")
    distil(wakeful, user, "Bins go out on Tuesday.", ("bins", "day", "Tuesday"))
    assert texts_in(wakeful, "document", user=user) == [text]


def test_a_match_by_keyword_alone_is_found(wakeful, user):
    decoys = [{"text": f"The spare part number {number} is on order.", "role": "tool"} for number in range(120)]
    wakeful.remember(
        *decoys, {"id": "rare", "text": "Grandmother bakes plum cake on Sundays, zq77x, and hums."}, user=user
    )
    assert "rare" in wakeful.search("Is spare zq77x ordered?", user=user)


def test_the_graph_answers_a_question_that_needs_several_facts(wakeful, user):
    distil(wakeful, user, "The lodger rents the attic.", ("lodger", "rents", "attic"))
    distil(wakeful, user, "Attic: heated by Stove 9.", ("attic", "heated by", "Stove 9"))
    distil(wakeful, user, "Stove 9 burns pellets.", ("Stove 9", "burns", "pellets"))
    assert "pellets" in str(
        notes_for(wakeful, "Whatever the lodger rents is heated by something that burns what?", user=user)
    )


def test_a_resident_reads_the_main_memory_and_its_own_graph_ends_with_it(wakeful, model, user):
    wakeful.remember({"text": "The boiler code is maple-heron."}, user=user)
    wakeful.api("POST", "residents", {"name": "clerk", "instructions": "Help."})
    at_clerk = {"user": user, "resident": "clerk"}
    assert "maple-heron" in prompt_for(wakeful, "boiler code?", **at_clerk)
    model.facts["Our plumber is Pipes Ltd."] = fact("Pipes Ltd", "is", "plumber")
    wakeful.ask("Our plumber is Pipes Ltd.", **at_clerk)
    wakeful.ask("/new", **at_clerk)
    until(lambda: "Pipes Ltd" in read_by_distiller(model), "the resident's distilling")
    assert "Pipes Ltd" in str(notes_for(wakeful, "Who is the plumber?", **at_clerk))
    assert "Pipes" not in prompt_for(wakeful, "Who is the plumber?", user=user)
    wakeful.api("DELETE", "residents/clerk")
    assert "Pipes" not in str(results(wakeful, "plumber", user=user))


@one_way
def test_the_present_value_comes_first_however_the_relation_was_worded(wakeful, user):
    distil(wakeful, user, "Where I live now: I live in Berlin.", ("I", "lives in", "Berlin"), at="2021-01-01")
    distil(wakeful, user, "Lisbon at last.", ("I", "moved to", "Lisbon"), at="2025-01-01")
    assert results(wakeful, "Where do I live?", user=user)[0]["text"] == "Lisbon at last."


@one_way
def test_a_value_that_has_not_begun_does_not_end_the_present_one(wakeful, user):
    distil(wakeful, user, "I live in Berlin.", ("I", "lives in", "Berlin"), at="2021-01-01")
    distil(wakeful, user, "I move to Oslo.", ("I", "lives in", "Oslo"), at="2221-01-01")
    assert [each["until"] for found in everything(wakeful, user=user) for each in found["facts"]] == [None, None]


def test_a_document_that_the_model_refuses_does_not_hold_up_its_batch(wakeful, model, user):
    model.facts["Something shocking."] = {"error": {"message": "The content was filtered."}}
    model.facts["Bins go out on Tuesday."] = fact("bins", "day", "Tuesday")
    wakeful.remember({"text": "Something shocking."}, {"text": "Bins go out on Tuesday."}, user=user)
    await_tier(wakeful, "graph", "Bins go out on Tuesday.", user=user)
    assert texts_in(wakeful, "document", user=user) == ["Something shocking."]


def test_batches_shrink_to_fit_a_small_window(launch, model, user):
    class OneAtATime:
        def get(self, text, _):
            if "\n" in model.requests[-1].text:
                return {"error": {"code": "context_length_exceeded", "message": "This exceeds the context window."}}
            return fact(text[:7], "holds", "jam")

    wakeful, model.facts = launch(**EAGER), OneAtATime()
    texts = [f"Shelf {number} holds jam." for number in range(4)]
    wakeful.remember(*({"text": text} for text in texts), user=user)
    until(lambda: texts_in(wakeful, "graph", user=user) == texts, "every document in the graph")
