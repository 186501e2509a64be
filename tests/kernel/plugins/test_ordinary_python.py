"""Plugins written the way that people write Python."""

import json

import pytest

from tests.support.model import call

pytestmark = pytest.mark.slow


def test_work_that_a_guests_call_hands_to_threads_stays_the_guests(embedded):
    source = """
    import threading
    from concurrent.futures import ThreadPoolExecutor
    pool = ThreadPoolExecutor(1)
    @plugin.tool(guests=True)
    def find(query: str = "boiler", context: ToolContext | None = None):
        def search():
            found.append(len(plugin.memory.search(query).result()))
        found, timer = [context.sender.user], threading.Timer(0, search)
        pool.submit(search).result()
        timer.start(); timer.join()
        return found
    """
    embedded.add_granted("finder", source, "memory")
    embedded.remember({"text": "The boiler code is maple."})
    assert json.loads(embedded.use("find")) == [None, 1, 1]
    assert json.loads(embedded.results_of(call("find"), user="kid")[0]) == ["kid", 0, 0]
    assert "context" not in embedded.model.requests[0].schemas["find"]["parameters"]["properties"]


@pytest.mark.parametrize("module", ["plugin", ".plugin"])
def test_a_sibling_can_import_the_plugin(embedded, module):
    files = {
        "plugin.py": "plugin.tool(name='one')(lambda: 1)\nfrom . import more",
        "more.py": f"from {module} import plugin\nplugin.tool(name='two')(lambda: 2)",
    }
    assert embedded.add_folder("split", files)["tools"] == ["one", "two"]


def test_everyday_code_works_or_says_why_not(embedded):
    source = """
    import logging
    from pathlib import Path
    plugin.command("hi")(lambda: "hello")
    @plugin.tool
    def suffix(path: Path, ctx):
        logging.getLogger("mine").info("asked by %s", ctx.sender.user)
        return path.suffix
    @plugin.tool
    async def leave():
        async def main():
            sys.exit("no token")
        await asyncio.wait_for(main(), 3)
    @plugin.tool
    def poll():
        for _ in range(50):
            subprocess.Popen(["true"], stdout=subprocess.PIPE).wait()
        return len(os.listdir("/dev/fd")) < 30
    plugin.tool(name="odd")(lambda code: eval(code))
    plugin.on_event("tool")(lambda event: event.text == "odd" and 1 / 0)
    """
    embedded.add_plugin("plain", source)
    assert (embedded.ask("/hi")["reply"], embedded.use("suffix", path="a.txt")) == ("hello", ".txt")
    assert "SystemExit: no token" in embedded.use("leave")
    assert embedded.use("poll") == "true"
    for code in ("b'bytes'", "(x for x in 'ab')", "object()", "{'picture': Media(b'')}"):
        assert embedded.use("odd", code=code).startswith("Error: ")
    assert embedded.await_error("plain", "subscriber <lambda> failed: ZeroDivisionError")["restarts"] == 0
    assert "asked by None" in embedded.log_of("plain")
    state = embedded.add_plugin("typed", "class Box: pass\n@plugin.tool\ndef pack(box: Box): pass")
    assert "the type Box has no JSON Schema" in state["error"]


def test_a_worker_outlives_the_stopped_call_that_started_it(embedded):
    source = """
    jobs, workers = asyncio.Queue(), []
    async def work():
        while True:
            (await jobs.get()).set_result(await asyncio.to_thread(str, "done"))
    @plugin.tool(timeout_s=1)
    async def ask_worker(stall: bool):
        workers.append(workers or asyncio.create_task(work()))
        await asyncio.sleep(90 * stall)
        jobs.put_nowait(answer := asyncio.get_running_loop().create_future())
        return await answer
    """
    embedded.add_plugin("shared", source + "plugin.on_start(lambda: None)")
    assert "took over 1 s" in embedded.use("ask_worker", stall=True)
    assert embedded.use("ask_worker", stall=False) == "done"
