"""What else a plugin can offer or ask for: events, commands, skills, routes, back ends, memory and the model."""

import json
import threading
from itertools import accumulate

from tests.support.model import call, say
from tests.support.processes import until


def test_events_arrive_in_order_and_plugins_can_send_their_own(embedded):
    source = """
    @plugin.on_event("message", "tool", "oven.ready")
    async def watch(event):
        note(f"{event.type} {event.data.get('status', event.data)} {event.text[:9]} {event.is_cut}")
    """
    embedded.add_plugin("watcher", source)
    embedded.add_plugin(
        "oven", "plugin.tool(name='bake')(lambda: plugin.emit('ready', 'é' * 9999, {'c': 200}).result())"
    )
    embedded.use("bake")
    assert embedded.await_notes("watcher", 5) == [
        "message queued  False",
        "message running  False",
        "tool {} bake False",
        "oven.ready {'c': 200} ééééééééé True",
        "message done re: use a False",
    ]


def test_a_slow_reader_holds_nothing_up_and_is_told_how_many_it_missed(embedded):
    source = """
    @plugin.on_event("clock.tick")
    def watch(event):
        await_file("go")
        note(f"{event.text} {event.missed}")
    """
    embedded.add_plugin("slow", source)
    embedded.add_plugin(
        "clock", "plugin.tool(name='run')(lambda: [plugin.emit('tick', str(n)) for n in range(600)][-1].result())"
    )
    embedded.use("run")
    embedded.touch("slow", "go")
    until(lambda: "599 " in "".join(embedded.notes("slow")[-1:]), "the last event")
    heard = [tuple(map(int, line.split())) for line in embedded.notes("slow")]
    assert [number + 1 for number, _ in heard] == list(accumulate(1 + missed for _, missed in heard))
    assert len(heard) in (256, 257)


def test_a_command_is_answered_ahead_of_the_queue_and_listed_in_help(wakeful):
    source = """
    @plugin.command("shout", guests=True)
    def shout(argument, context):
        "Say it louder."
        return f"{argument.upper()}, {context.sender.user}"
    plugin.command("reboot")(lambda *_: 1 / 0)
    """
    wakeful.add_plugin("loud", source)
    wakeful.begin("busy")
    assert wakeful.ask("/Shout@bot hi there", user="kid")["reply"] == "HI THERE, kid"
    assert wakeful.ask("/help", user="kid")["reply"].endswith("\n/shout: Say it louder.")
    assert wakeful.ask("/reboot", user="kid")["error"] == "/reboot is not open to you."
    assert "ZeroDivisionError" in wakeful.ask("/reboot")["error"]


def test_a_skill_is_listed_and_read_on_demand(embedded, model):
    embedded.add_plugin("bread", "plugin.skill('sourdough', 'For baking bread.')(lambda: 'Feed the starter.')")
    assert embedded.use("skill_read", name="sourdough") == "Feed the starter."
    assert "sourdough: For baking bread." in model.requests[0].schemas["skill_read"]["description"]
    embedded.remove_plugins()
    assert "no tool named" in embedded.use("skill_read", name="sourdough")


def test_a_route_gets_the_bytes_and_not_the_owners_token(wakeful):
    source = """
    plugin.route("POST", "/hook")(lambda r: [r.path, r.query, list(r.body), "authorization" in r.headers])
    plugin.route("POST", "/hook/page")(lambda r: Response("<p>hi", 201, "text/html"))
    """
    assert 'needs capabilities = ["routes"]' in wakeful.add_plugin("ungranted", source)["error"]
    wakeful.add_granted("web", source, "routes")
    assert wakeful.http.post("/plugins/web/hook/7?a=b", content=b"\xff\x00").json() == [
        "/hook/7",
        {"a": "b"},
        [255, 0],
        False,
    ]
    page = wakeful.http.post("/plugins/web/hook/page")
    assert (page.status_code, page.text) == (201, "<p>hi")
    assert "sandbox" in page.headers["content-security-policy"]
    assert (
        wakeful.http.post("/plugins/web/hooked").status_code == wakeful.http.get("/plugins/web/hook").status_code == 404
    )
    assert wakeful.http.post("/plugins/web/hook", headers={"Authorization": "Bearer no"}).status_code == 401


def test_back_ends_are_swapped_by_the_owner_and_keep_state_for_each_agent(wakeful):
    backend = """
    @plugin.backend("image_generation", plugin.name)
    class Painter:
        count = 0
        async def paint(self, size: int, like: Media):
            self.count += 1
            return {"by": f"{plugin.name} {self.count}", "images": [Media(like.data * size, "image/png")]}
    """
    caller = """
    @plugin.tool
    def paint():
        painted = plugin.call_backend("image_generation", "paint", size=3, like=Media(b"ab")).result()
        return f"{painted['by']} {painted['images'][0].data.decode()}"
    """
    wakeful.add_granted("caller", caller, "backends")
    assert "there is no back end for image_generation" in wakeful.use("paint")
    for name in ("oil", "ink"):
        wakeful.add_granted(name, backend, "backends")
    wakeful.api("POST", "residents", {"name": "helper", "instructions": "Help."})
    assert [wakeful.use("paint"), wakeful.use("paint")] == ["oil 1 ababab", "oil 2 ababab"]
    assert wakeful.results_of(call("paint"), resident="helper") == ["oil 1 ababab"]

    assert wakeful.http.put("/api/v1/backends/image_generation", json={"name": "chalk"}).status_code == 404
    wakeful.api("PUT", "backends/image_generation", {"name": "ink"})
    assert [each["name"] for each in wakeful.api("GET", "backends")["backends"] if each["in_use"]] == ["ink"]
    assert wakeful.use("paint") == "ink 1 ababab"
    wakeful.grant("ink")
    assert "back end ink is down" in wakeful.use("paint")


def test_memory_is_the_callers_and_the_model_can_be_asked(wakeful, model):
    source = """
    @plugin.tool(guests=True)
    async def jot(text: str):
        await plugin.memory.remember(await plugin.complete(text, system="Be brief."), id="jotted", sender=Sender())
    plugin.tool(name="find", guests=True)(lambda: [hit.text for hit in plugin.memory.search("teapot").result()])
    plugin.tool(name="wipe", guests=True)(lambda: plugin.memory.forget("jotted").result())
    """
    wakeful.add_granted("notes", source, "memory", "model")
    wakeful.results_of(call("jot", text="the teapot"), user="kid")
    assert model.seen("the teapot")[0].body["messages"][0]["content"] == "Be brief."
    assert json.loads(wakeful.results_of(call("find"), user="kid")[0]) == ["re: the teapot"]
    assert wakeful.use("find") == "[]"
    wakeful.results_of(call("wipe"), user="kid")
    assert wakeful.search("teapot", user="kid") == []


def test_a_stop_reaches_the_model_request_of_a_plugin_without_killing_it(embedded, model):
    embedded.add_granted(
        "thinker", "plugin.tool(name='think')(lambda: note(os.getpid()) or plugin.complete('deep').result())", "model"
    )
    model.on("deep", say(threading.Event(), "never"))
    embedded.send(model.on("ponder", call("think")))
    request = model.await_request("deep")
    embedded.stop()
    until(lambda: request.cut_off_at, "the stream to close")
    model.on("deep", say("shallow"))
    assert embedded.use("think") == "shallow"
    assert len(set(embedded.notes("thinker"))) == 1
