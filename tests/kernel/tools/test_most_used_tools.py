"""The tools that a household uses most are declared, so that the model need not search for them."""

from tests.support.model import call_all
from wakeful_kernel.tools.usage import LEAST_TASKS, PLACES

MANY = """
for number in range(40):
    plugin.tool(name=f"t{number}", description="Does a thing. " * 9)(lambda: "ran")
"""


def test_a_much_used_tool_is_declared_and_loses_its_place_only_to_one_far_ahead(launch, model):
    def declared_after(tasks, *names):
        for _ in range(tasks):
            wakeful.results_of(call_all(*((name, {}) for name in names)))
        wakeful.ask("hello")
        return model.requests[-1].tools

    wakeful, usual = launch(), [f"t{number}" for number in range(PLACES)]
    wakeful.add_plugin("many", MANY)
    assert declared_after(LEAST_TASKS - 1, *usual, "t0") == []
    assert declared_after(1, *usual) == usual
    assert declared_after(2 * LEAST_TASKS - 1, "t9") == usual
    wakeful.restart()
    wakeful.await_plugin("many")
    assert declared_after(1, "t9") == [*usual[1:], "t9"]
