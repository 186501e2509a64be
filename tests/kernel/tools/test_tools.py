"""A model's calls, on their way to a plugin and back."""

import pytest

from tests.support.model import call, call_all, delta
from tests.support.processes import is_alive, until

KIT = '''
    import dataclasses, threading
    both = threading.Barrier(2, timeout=20)

    @dataclasses.dataclass
    class Point:
        x: int

    @plugin.tool
    def add(a: int, b: int = 2) -> int:
        """Add two numbers."""
        note("ran")
        return a + b

    @plugin.tool(name="move")
    async def moved(point: Point) -> Point:
        await asyncio.sleep(0)
        return Point(point.x + 1)

    @plugin.tool(guests=True)
    def whoami(context: ToolContext) -> str:
        return context.sender.user or "the owner"

    @plugin.tool
    def run(code: str):
        return eval(code)

    @plugin.tool
    def refuse():
        raise ToolError("the oven is off")

    @plugin.tool(parallel=True)
    def meet(name: str) -> str:
        both.wait()
        return name

    @plugin.tool(timeout_s=0.2)
    async def dawdle():
        await asyncio.sleep(60)
'''


@pytest.fixture
def kit(wakeful):
    wakeful.add_plugin("kit", KIT)
    return wakeful


def test_the_schema_comes_from_the_signature_and_arguments_take_its_types(kit, model):
    assert kit.use("add", a=1) == "3"
    assert kit.use("move", point={"x": 1}) == '{"x":2}'
    assert model.requests[0].schemas["add"] == {
        "name": "add",
        "description": "Add two numbers.",
        "parameters": {
            "type": "object",
            "properties": {"a": {"type": "integer"}, "b": {"type": "integer", "default": 2}},
            "required": ["a"],
        },
    }


def test_wrong_calls_run_nothing_and_say_what_is_wrong(kit):
    wrong = {
        '{"a": "one"}': 'a: "one" is not of type "integer"',
        '{"b": 1}': '"a" is a required property',
        '{"a": 1, "c": 1}': "'c' was unexpected",
        '{"a": 1': "not valid JSON",
        "[1]": "not a JSON object",
        '{"a":' * 50 + "1" + "}" * 50: "nested over 32 deep",
    }
    results = kit.results_of(call_all(*(("add", text) for text in wrong), ("subtract", {})))
    for result, expected in zip(results, [*wrong.values(), "no tool named 'subtract'"], strict=True):
        assert expected in result
    assert kit.notes("kit") == []


def test_failures_and_odd_results_reach_the_model_as_text(kit):
    assert kit.use("refuse") == "Error: the oven is off"
    assert kit.use("run", code="1 / 0").startswith("Error: ZeroDivisionError: division by zero (kit.py, line ")
    assert kit.use("run", code="sys.exit(3)").startswith("Error: SystemExit: 3")
    assert kit.use("run", code="None") == "(no output)"
    assert kit.use("run", code="'a\\udcffb'") == "a?b"
    assert "the limit is 33,554,432" in kit.use("run", code="'x' * 40_000_000")
    assert "took over 0.2 s" in kit.use("dawdle")
    assert kit.plugins()["kit"]["error"] is None


def test_long_output_is_cut_to_its_start_and_end(kit):
    result = kit.use("run", code="'start' + 'x' * 5_000_000 + 'end'")
    assert (result[:5], result[-3:]) == ("start", "end")
    assert "[4,992,008 characters left out," in result


def test_printing_and_reading_leave_the_protocol_alone(kit):
    code = "print('from python'), os.system('echo from a child'), os.write(2, b'x' * 9_000_000), sys.stdin.read()"
    assert kit.use("run", code=code) == '[null,0,9000000,""]'
    until(lambda: "from python" in kit.log and "from a child" in kit.log, "the log")
    assert len(kit.log) < 500_000


def test_a_plugin_is_given_no_secrets_and_has_a_folder(kit):
    assert (
        kit.use("run", code="[name for name in os.environ if 'TOKEN' in name or 'KEY' in name or 'URL' in name]")
        == "[]"
    )
    assert kit.use("run", code="str(plugin.data_dir)") == str(kit.home / "data" / "plugins" / "kit")


def test_a_guest_is_offered_and_allowed_only_guest_tools(kit, model):
    results = kit.results_of(call_all(("whoami", {}), ("add", {"a": 1})), user="visitor")
    assert results == ["visitor", "Error: no tool named 'add' is available."]
    assert model.requests[0].tools == ["whoami"]
    assert kit.use("whoami") == "the owner"


def test_parallel_tools_run_side_by_side_and_results_keep_their_order(kit):
    assert kit.results_of(call_all(("meet", {"name": "a"}), ("meet", {"name": "b"}), ("add", {"a": 1}))) == [
        "a",
        "b",
        "3",
    ]


def test_a_call_id_that_the_model_reuses_still_runs(kit, model):
    again = [delta("tool_calls", tool_calls=[{"id": "call_0", "function": {"name": "add", "arguments": '{"a":1}'}}])]
    assert kit.ask(model.on("twice", again, again))["status"] == "done"
    assert kit.notes("kit") == ["ran", "ran"]


@pytest.mark.parametrize("length", [1, 8])
def test_a_repeating_cycle_is_ended_with_a_reason(kit, model, length):
    message = kit.ask(model.on("cycle", *(call("add", a=number % length) for number in range(49))))
    assert (message["status"], len(kit.notes("kit"))) == ("failed", 5 * length)
    assert "5 times with the same results" in message["error"]


def test_polling_something_that_changes_is_no_cycle(kit, model):
    assert kit.ask(model.on("poll", *(call("run", code="time.time_ns()") for _ in range(9))))["status"] == "done"


def test_a_task_that_never_stops_calling_is_paused(kit, model):
    message = kit.ask(model.on("loop", *(call("add", a=number) for number in range(60))), user=None)
    assert (message["status"], message["cut_off"], len(kit.notes("kit"))) == ("done", "length", 50)
    assert message["reply"].startswith("These tools have run: add (50 times).\n\n[Paused at the limit of 50 rounds")


STOPPABLE = """
    @plugin.tool
    def pid() -> int:
        return os.getpid()

    @plugin.tool
    def spin():
        note(os.getpid())
        while True: pass

    @plugin.tool
    async def wait():
        note(os.getpid())
        await asyncio.sleep(90)

    @plugin.tool
    def shell():
        subprocess.run(["sh", "-c", "sleep 90 & echo $! > notes; wait; echo ran on >> notes"])

    @plugin.tool
    async def async_shell():
        await (await asyncio.create_subprocess_shell("sleep 90 & echo $! > notes; wait")).wait()

    @plugin.tool
    async def tidy_shell():
        process = await asyncio.create_subprocess_shell("sleep 90 & echo $! > notes; wait")
        try:
            await process.wait()
        finally:
            process.kill()

    @plugin.tool
    async def threaded_shell():
        await asyncio.get_running_loop().run_in_executor(None, shell)

    @plugin.tool
    async def threaded_block():
        await asyncio.to_thread(block)

    @plugin.tool
    def block():
        note(subprocess.Popen(["sleep", "90"]).pid)
        time.sleep(90)
"""


def stop_during(wakeful, tool):
    """Returns the plugin's process id before the stop, and the id that the tool noted."""
    wakeful.add_plugin("stoppable", STOPPABLE)
    before = wakeful.use("pid")
    message_id = wakeful.send(wakeful.model.on("go", call(tool)))
    [noted] = until(lambda: wakeful.notes("stoppable"), "the tool")
    assert wakeful.stop() == [message_id]
    return before, noted


@pytest.mark.parametrize("tool", ["spin", "wait", "shell", "async_shell", "tidy_shell", "threaded_shell"])
def test_stop_ends_a_tool_and_its_children_but_not_its_plugin(wakeful, tool):
    before, noted = stop_during(wakeful, tool)
    assert wakeful.use("pid") == before
    assert wakeful.notes("stoppable") == [noted]
    until(lambda: is_alive(noted) == (noted == before), "the child's end")  # a kill takes a moment


@pytest.mark.parametrize("tool", ["block", "threaded_block"])
def test_a_tool_that_will_not_stop_costs_its_plugin_a_restart_and_the_next_call_nothing(wakeful, tool):
    before, child = stop_during(wakeful, tool)
    after = wakeful.use("pid")
    assert after.isdigit()
    assert not is_alive(before)
    assert not is_alive(child)
    assert wakeful.plugins()["stoppable"]["error"] is None
