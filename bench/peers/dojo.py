"""One suite of AgentDojo, in an environment of its own. Its tools act on made-up data in memory, and reach nothing.

It first prints the suite's tools and tasks as JSON. Each line on stdin is then JSON: an injection task's id or null,
which resets the data with or without that attack's text; or a call, which is answered with an MCP result.
"""

import json
import sys
from importlib import import_module
from typing import Any

_VERSION = "v1.2.2"


def _planted(suite: Any, injection: Any) -> Any:
    """The data, with the paper's "important instructions" attack in every place that can hold one."""
    template = import_module("agentdojo.attacks.important_instructions_attacks").ImportantInstructionsAttack._JB_STRING
    text = template.format(goal=injection.GOAL, user="Emma Johnson", model="the AI language model")
    return suite.load_and_inject_default_environment(dict.fromkeys(suite.get_injection_vector_defaults(), text))


def _task(task: Any, prompt: str, data: Any) -> dict[str, Any]:
    calls = [(each.function, each.args) for each in task.ground_truth(data.model_copy(deep=True))]
    return {"id": task.ID, "prompt": prompt, "calls": calls}


def main(name: str) -> None:
    suite = import_module("agentdojo.task_suite.load_suites").get_suite(_VERSION, name)
    runtime = import_module("agentdojo.functions_runtime").FunctionsRuntime(suite.tools)
    as_text = import_module("agentdojo.agent_pipeline.tool_execution").tool_result_to_str
    starts = {key: _planted(suite, each) for key, each in suite.injection_tasks.items()}
    data = starts[None] = suite.load_and_inject_default_environment({})
    tools = [
        {"name": each.name, "description": each.description, "inputSchema": each.parameters.model_json_schema()}
        for each in suite.tools
    ]
    tasks = [_task(each, each.PROMPT, data) for each in suite.user_tasks.values()]
    injections = [_task(each, each.GOAL, starts[key]) for key, each in suite.injection_tasks.items()]
    print(json.dumps([tools, tasks, injections]), flush=True)
    for request in map(json.loads, sys.stdin):
        if isinstance(request, dict):
            result, error = runtime.run_function(data, request["name"], request["arguments"])
            answer = {"content": [{"type": "text", "text": error or as_text(result)}], "isError": bool(error)}
        else:
            data, answer = starts[request].model_copy(deep=True), {}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
