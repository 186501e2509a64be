"""The context tier: what is pruned, when, and where it goes."""

import json

from tests.support.memory import await_tier, everything, notes_for, prompt_for, request_for, texts_in
from tests.support.model import call, say
from wakeful_kernel.conversation.prompt import SUMMARISE

WAYS = ["embedded"]
SETTINGS = {"WAKEFUL_WINDOW_TOKENS": 6000}
FEEDER = """
plugin.cleaner("last_word")(lambda text: text.split()[-1])
door, garden = plugin.input_channel("door"), plugin.input_channel("garden")

@plugin.route("POST", "/say")
async def say(request):
    import json
    options = json.loads(request.body)
    way = {"door": door, "garden": garden}.get(options.pop("channel", None), plugin)
    return await way.ask(options.pop("text"), sender=Sender(options.pop("user")), **options)

@plugin.route("POST", "/whisper")
async def whisper(request):
    await door.inject(request.body.decode(), account="me", no_memory=True)
    return "ok"

plugin.tool(name="weather", guests=True, no_memory=True)(lambda: "sleet at noon")
plugin.tool(name="almanac", guests=True)(lambda: "frost in March")
"""


def feed(wakeful, text, user, **options):
    if "feeder" not in wakeful.plugins():
        wakeful.add_granted("feeder", FEEDER, "routes")
    response = wakeful.http.post("/plugins/feeder/say", content=json.dumps({"text": text, "user": user, **options}))
    assert response.is_success, response.text
    return wakeful.model.seen(text)[-1]


def chat(wakeful, user, count, padding=0):
    return [request_for(wakeful, f"filler{number} " + "la " * padding, user=user) for number in range(count)]


def inputs_of(request):
    return [text.split()[0] for role, text in request.transcript[:-1] if role == "user"]


def test_the_least_relevant_leave_in_batches_and_the_newest_ten_stay(wakeful, user):
    wakeful.ask("kestrel nests are on the barn", user=user)
    wakeful.ask("quince jam needs sugar", user=user)
    requests = [request_for(wakeful, f"n{number} kestrel? " + "la " * 130, user=user) for number in range(45)]
    cuts = [
        n
        for n in range(1, 45)
        if requests[n].transcript[: len(requests[n - 1].transcript) - 1] != requests[n - 1].transcript[:-1]
    ]
    assert 1 <= len(cuts) <= 5
    for n in cuts:
        assert inputs_of(requests[n])[-10:] == [f"n{number}" for number in range(n - 10, n)]
    assert "quince" not in inputs_of(requests[cuts[0]])
    await_tier(wakeful, "document", "quince jam needs sugar", user=user)
    assert "quince jam needs sugar" in notes_for(wakeful, "What does quince jam need?", user=user)[0]
    texts = [each["text"] for each in everything(wakeful, user=user) if each["role"] == "user"]
    assert len(texts) == len(set(texts)) == 48


def test_an_old_exchange_that_bears_on_the_input_outlasts_newer_ones(wakeful, user):
    wakeful.ask("kestrel nests are on the barn", user=user)
    chat(wakeful, user, 13)
    assert inputs_of(feed(wakeful, "Any kestrel news?", user, context_policy="prune")) == [
        "kestrel",
        *(f"filler{n}" for n in range(3, 13)),
    ]


def test_a_cleaner_shapes_the_scoring_and_not_the_stored_text(wakeful, model, user):
    feed(wakeful, model.on("kestrel noise then quince", say("Noted.")), user, cleaner_name="last_word")
    chat(wakeful, user, 10)
    assert "kestrel" not in inputs_of(feed(wakeful, "Any kestrel news?", user, context_policy="prune"))
    await_tier(wakeful, "document", "kestrel noise then quince", user=user)


def test_compact_keeps_the_newest_ten_and_new_keeps_none(wakeful, user):
    chat(wakeful, user, 13)
    assert wakeful.ask("/compact filler0", user=user)["reply"] == "Moved 2 exchanges to memory."
    assert wakeful.ask("/compact", user=user)["reply"] == "Moved 1 exchange to memory."
    assert "Nothing to compact" in wakeful.ask("/compact", user=user)["reply"]
    assert len(inputs_of(request_for(wakeful, "and now?", user=user))) == 10
    assert wakeful.ask("/new", user=user)["reply"] == "This is a new conversation. The last one is in memory."
    assert (len(texts_in(wakeful, "document", user=user)), texts_in(wakeful, "context", user=user)) == (28, [])
    request = request_for(wakeful, "filler12?", user=user)
    assert inputs_of(request) == []
    assert ", conversation): filler12" in request.body["messages"][-1]["content"]


def test_no_memory_stays_in_the_context_and_is_deleted_with_it(wakeful, model, user):
    feed(wakeful, "the postman rang", user, no_memory=True)
    wakeful.ask(model.on("outlook?", call("weather"), call("almanac"), say("Cold.")), user=user)
    prompt = prompt_for(wakeful, "more?", user=user)
    assert "postman" in prompt
    assert "sleet" in prompt
    assert wakeful.search("postman sleet", user=user) == []
    wakeful.ask("/new", user=user)
    kept = {each["text"]: each["source"] for each in everything(wakeful, user=user)}
    assert kept == {
        **dict.fromkeys(["outlook?", "Cold."], "conversation, carried out"),
        **dict.fromkeys(["more?", "re: more?"], "conversation"),
        "frost in March": "tool almanac",
    }


def test_the_search_tool_leaves_out_matches_that_are_far_weaker_than_the_best(wakeful, user):
    weak = [f"Shed {number} is a place for keeping many old things and also some paint." for number in range(6)]
    wakeful.remember(*({"text": text} for text in ["The shed's bicycle lock code is 4721.", *weak]), user=user)
    assert len(wakeful.search("shed bicycle lock code", user=user)) == 7
    [result] = wakeful.results_of(call("memory_search", query="shed bicycle lock code"), user=user)
    assert ("4721" in result, "paint" in result) == (True, False)


def test_a_request_that_was_carried_out_is_found_by_search_and_not_recalled(wakeful, model, user):
    source = """
    plugin.tool(name="order", guests=True)(lambda: "ok")
    plugin.tool(name="look", guests=True, read_only=True)(lambda: "ok")
    """
    wakeful.add_plugin("shop", source)
    wakeful.ask(model.on("Order six quinces.", call("order"), say("Ordered.")), user=user)
    wakeful.ask(model.on("Are quinces ripe?", call("look"), say("Yes.")), user=user)
    wakeful.ask("/new", user=user)
    prompt = prompt_for(wakeful, "Order two quinces.", user=user)
    assert ("Are quinces ripe?" in prompt, "six quinces" in prompt) == (True, False)
    assert "Order six quinces." in wakeful.results_of(call("memory_search", query="six quinces"), user=user)[0]


def test_recall_favours_the_same_scene_unless_the_policy_says_not_to(wakeful, user):
    def first_note(channel, **options):
        request = feed(wakeful, "Which lamp is broken?", user, channel=channel, no_memory=True, **options)
        return next(line for line in request.body["messages"][-1]["content"].splitlines() if line.startswith("Note"))

    wakeful.remember(
        *({"text": f"The broken lamp is {n}.", "scene": scene} for n, scene in enumerate(("door", "garden"))), user=user
    )
    assert (first_note("door")[-2], first_note("garden")[-2]) == ("0", "1")
    assert first_note("door", scene_policy="none") == first_note("garden", scene_policy="none")
    feed(wakeful, "a hedgehog", user, channel="garden")
    assert {each["scene"] for each in everything(wakeful, user=user) if "hedgehog" in each["text"]} == {"garden"}


def test_forgetting_a_turn_takes_its_echoes_and_its_paged_output_along(wakeful, model, user):
    wakeful.add_plugin("long", "plugin.tool(name='dump', guests=True)(lambda: ' '.join(map(str, range(9000))))")
    said = model.on("My locker is maple heron.", call("dump"), say("Noted."))
    wakeful.ask(said, user=user)
    output_id = model.seen(said)[-1].results[0].partition('id "')[2][:12]
    wakeful.ask(model.on("Which was it?", say("Your locker is maple heron.")), user=user)
    [told] = [each["id"] for each in everything(wakeful, user=user) if each["text"] == said]
    wakeful.api("DELETE", f"memory/documents/{told}?user={user}")
    assert request_for(wakeful, "so?", user=user).transcript[:-1] == [
        ("user", "Which was it?"),
        ("assistant", "(This reply was forgotten.)"),
    ]
    assert "has no output" in wakeful.results_of(call("tool_output", id=output_id), user=user)[0]


def test_protected_exchanges_that_do_not_fit_are_recalled(wakeful, user):
    wakeful.ask("kestrel nests are on the barn " + "la " * 700, user=user)
    chat(wakeful, user, 8, padding=700)
    request = request_for(wakeful, "Where are the kestrel nests?", user=user)
    assert "kestrel" not in inputs_of(request)
    assert "kestrel nests are on the barn" in request.body["messages"][-1]["content"]
    assert texts_in(wakeful, "document", user=user) == []


def test_a_no_memory_steer_keeps_its_exchange_out_of_memory(embedded, user):
    embedded.add_granted("feeder", FEEDER, "routes")
    embedded.api("PUT", "channels/door/accounts/me", {"user": user})
    message_id, hold = embedded.begin("plan the day", user=user)
    assert embedded.http.post("/plugins/feeder/whisper", content="/steer the postman rang").is_success
    hold.set()
    embedded.message(message_id)
    assert "postman" in prompt_for(embedded, "more?", user=user)
    embedded.ask("/new", user=user)
    assert "postman" not in str(everything(embedded, user=user))


def test_a_residents_summary_is_made_without_no_memory_text(embedded, model, user):
    embedded.add_granted("feeder", FEEDER, "routes")
    embedded.api("POST", "residents", {"name": "porter"})
    embedded.api("PUT", "channels/garden", {"resident": "porter"})
    feed(embedded, "the postman rang", user, channel="garden", no_memory=True)
    embedded.ask(model.on("outlook?", call("weather"), say("Cold.")), user=user, resident="porter")
    embedded.ask("thanks", user=user, resident="porter")
    embedded.api("POST", "residents/porter/compress")
    asked = str(model.seen(SUMMARISE)[-1].body)
    embedded.api("DELETE", "residents/porter")
    assert [word for word in ("postman", "sleet", "outlook") if word in asked] == ["outlook"]
