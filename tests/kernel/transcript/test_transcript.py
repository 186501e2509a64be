"""What people see of their conversations, through the routes."""

import threading

from tests.support.memory import everything
from tests.support.model import Refusal, call, call_all, delta, say
from tests.support.processes import until
from tests.support.wakeful import unique

WAYS = ["embedded"]
TOOLS = """
    @plugin.tool(guests=True, read_only=True)
    def draw():
        "Draws."
        return Media(b"a drawing", "text/plain", "drawing.txt")

    @plugin.tool(guests=True, read_only=True)
    def crash():
        "Fails."
        raise RuntimeError("no")

    @plugin.tool(guests=True, sensitive=True)
    def launch():
        "Asks first."

    @plugin.tool(guests=True)
    async def remind():
        "Reminds."
        await plugin.inject("The oven", answer="Mind the oven.", mandate=await plugin.mandate())
"""


def history(wakeful, route="", **query):
    response = wakeful.http.get(f"/api/v1/history{route}", params=query)
    assert response.status_code == 200, response.text
    return response.json()["messages"]


def texts(wakeful, route="", **query):
    return [each["text"] for each in history(wakeful, route, **query)]


def test_it_has_all_that_was_said_and_how_it_ended(wakeful, model, user):
    wakeful.add_plugin("studio", TOOLS)
    scan = wakeful.http.post(f"/api/v1/attachments?name=scan.txt&user={user}", content=b"a scan").json()["reference"]
    calls = call_all(("draw", {}), ("crash", {}), ("launch", {}), ("draw", "{oops"))
    first = wakeful.send(model.on(f"draw {scan}", [delta(content="Here goes."), *calls], say("Drawn.")), user=user)
    wakeful.approve("deny")
    wakeful.message(first)
    wakeful.ask(model.on("fail", Refusal(401)), user=user)
    hold = threading.Event()
    wakeful.send(model.on("a story", say("Once upon", hold)), user=user)
    until(lambda: history(wakeful, user=user)[-1]["preview"], "the preview")
    wakeful.send("/steer with a dragon", user=user)
    for command in ("/stop", "/new"):
        wakeful.ask(command, user=user)
    hold.set()
    wakeful.ask(model.on("remind me", call("remind")), user=user)
    until(lambda: history(wakeful, user=user)[-1]["reply"] == "Mind the oven.", "the reminder")

    drawn, failed, story, *_ = entries = history(wakeful, user=user)
    assert [(each["text"], each["kind"], each["status"]) for each in entries[1:]] == [
        ("fail", "message", "failed"),
        ("a story", "message", "stopped"),
        ("with a dragon", "steer", "stopped"),
        ("/stop", "command", "done"),
        ("/new", "command", "done"),
        ("remind me", "message", "done"),
        ("The oven", "reminder", "done"),
    ]
    assert [each["kind"] for each in drawn["parts"]] == ["text", "call", "call", "call", "call", "notice"]
    assert (drawn["parts"][0]["text"], drawn["reply"]) == ("Here goes.", "Drawn.")
    assert [each["outcome"] for each in drawn["tools"]] == ["ran", "failed", "denied", "failed"]
    files = [(each["name"], wakeful.http.get(each["url"]).content) for each in drawn["attachments"] + drawn["files"]]
    assert files == [("scan.txt", b"a scan"), ("drawing.txt", b"a drawing")]
    assert (failed["error"], story["preview"]) == (wakeful.message(failed["id"])["error"], "Once upon")
    assert history(wakeful, "/export", user=user, format="json") == entries
    markdown = wakeful.http.get(f"/api/v1/history/export?user={user}").text
    places = [markdown.index(each) for each in ("scan.txt", "Here goes.", "`launch`: denied", "Drawn.", "Once upon")]
    assert places == sorted(places)


def test_a_guest_gets_nothing_that_passed_no_guard_on_the_output(wakeful, model, user):
    wakeful.add_plugin("censor", "plugin.stage('before_output', guard=True)(lambda ctx: None)")
    rounds = [delta(content="The heron."), *call("memory_search", query="heron")], say("Nothing.")
    wakeful.ask(model.on("tell me", *rounds), user=user)
    wakeful.remove_plugins()
    assert texts(wakeful, user=user) == ["tell me"]
    assert "heron" not in str([history(wakeful, user=user), history(wakeful, "/export", user=user, format="json")])
    assert texts(wakeful, "/search", user=user, q="heron") == []


def test_each_conversation_has_its_own(wakeful, model, user):
    guest = {"Authorization": f"Bearer {wakeful.api('POST', f'people/{user}/sign-in')['token']}"}
    name = unique("desk").replace(" ", "-")
    wakeful.api("POST", "residents", {"name": name})
    wakeful.api("PUT", f"channels/{name}/accounts/7", {"user": user})
    wakeful.api("PUT", f"channels/{name}", {"resident": name})
    for body in ({"text": "to the desk"}, {"text": "to all", "group": "family"}):
        wakeful.message(wakeful.api("POST", f"channels/{name}/messages", {"account": "7", **body})["id"])
    wakeful.ask("José 的花园", user=user, topic="Garden")
    asked = {"model": "wakeful", "messages": [{"role": "user", "content": "from an app"}]}
    assert wakeful.http.post("/v1/chat/completions", json=asked, headers=guest).status_code == 200

    assert [(each["text"], each["resident"]) for each in history(wakeful, user=user)] == [("to the desk", name)]
    assert [(each["text"], each["user"]) for each in history(wakeful, group=f"{name}:family")] == [("to all", user)]
    assert texts(wakeful, user=user, topic="garden") == ["José 的花园"]
    assert texts(wakeful, "/search", user=user, q="花园 jose") == []
    assert texts(wakeful, "/search", user=user, q="花园 jose", all_topics=True) == ["José 的花园"]
    refused = {"?user=another": 403, f"?group={name}:family": 403, "/export?user=another": 403, "?topic=a/b": 400}
    refused |= {"/earlier?before=yesterday": 400, "/earlier?before_key=%00": 400, "/search?q=%20": 400}
    assert {path: wakeful.http.get(f"/api/v1/history{path}", headers=guest).status_code for path in refused} == refused
    wakeful.api("DELETE", f"residents/{name}")

    wakeful.ask(model.on("hand over", call("resident_job", text="the job")), topic=user)
    until(lambda: history(wakeful, topic=user)[-1]["kind"] == "report", "the report")
    assert texts(wakeful, topic=user) == ["hand over", "re: the job"]


def test_pages_meet_by_key_or_by_time(wakeful, user):
    said = [f"/help {number}" for number in range(105)]
    for text in said:
        wakeful.send(text, user=user)
    newest = wakeful.api("GET", f"history?user={user}")
    assert ([each["text"] for each in newest["messages"]], newest["has_more"]) == (said[5:], True)
    assert wakeful.api("GET", f"history/earlier?user={user}&limit=0") == {"messages": [], "has_more": True}
    page = history(wakeful, "/earlier", user=user, limit=2)
    assert [each["text"] for each in page] == said[3:5]
    assert texts(wakeful, "/earlier", user=user, before_key=page[0]["key"]) == said[:3]
    assert texts(wakeful, "/earlier", user=user, before=page[0]["at"]) == said[:3]
    assert texts(wakeful, "/export", user=user, format="json") == said


def test_forgetting_reaches_what_was_archived_and_a_correction_changes_one_line(wakeful, model, user):
    wakeful.ask(model.on("apples", Refusal(401)), user=user)
    model.on("apples", say("Pears."))
    wakeful.ask(model.on("note this", call("memory_remember", text="The padlock is 8346.")), user=user)
    for text in ("apples", "boats", "clouds", "/new"):
        wakeful.ask(text, user=user)
    wakeful.ask("drums", user=user)
    ids = {each["text"]: each["id"] for each in everything(wakeful, user=user)}
    for text in ("apples", "re: boats", "The padlock is 8346."):
        wakeful.api("DELETE", f"memory/documents/{ids[text]}?user={user}")
    for old, new in [("clouds", "crowds"), ("drums", "drums")]:
        wakeful.api("PUT", f"memory/documents/{ids[old]}", {"text": new, "user": user})
    assert [(each["text"], each["reply"]) for each in history(wakeful, user=user) if each["kind"] == "message"] == [
        ("boats", "(This reply was forgotten.)"),
        ("crowds", "re: clouds"),
        ("drums", "re: drums"),
    ]
    wakeful.api("DELETE", f"memory/documents/{ids['clouds']}?user={user}")
    assert texts(wakeful, user=user) == ["boats", "/new", "drums"]
