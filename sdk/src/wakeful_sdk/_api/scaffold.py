"""The files that a new plugin starts with."""

from string import Template
from typing import Literal

from wakeful_protocol.manifest import MANIFEST, NAME_RULE, PLUGIN_NAME
from wakeful_protocol.offers import channel_name

_MANIFEST = """\
name = "$name"
version = "0.1.0"
description = "Greets people."

# What it needs beyond its sandbox, such as "memory" or "read:~/Documents". The owner must grant these.
capabilities = []
"""

_DEPENDENCIES = """
# Packages from PyPI, such as "httpx==0.28.1". They get an environment of their own.
dependencies = []
"""

_PYTHON = '''\
from wakeful_sdk import Plugin

plugin = Plugin("$name")


# The model sees a tool's name, docstring and parameters, and decides when to call it.
# Its effect decides when a person is asked first: reads, undoable, fetches, sends, shapes or destroys.
@plugin.tool(title="Greet someone", effect="reads")
def $tool(name: str) -> str:
    """Greet someone by name."""
    return f"Hello, {name}!"
'''

_LUA = """\
-- The model sees a tool's name, description and params, and decides when to call it.
-- Its effect decides when a person is asked first: reads, undoable, fetches, sends, shapes or destroys.
plugin.tool("$tool", {
  title = "Greet someone",
  effect = "reads",
  description = "Greet someone by name.",
  params = { name = "string" },
}, function(args)
  return "Hello, " .. args.name .. "!"
end)
"""

_TEST = """\
from pathlib import Path

from wakeful_sdk.testing import Harness, call

PLUGIN = Path(__file__).parent


def test_the_model_can_greet():
    with Harness(PLUGIN) as agent:
        turn = agent.ask("Say hello to Ada.", model=[call("$tool", name="Ada"), "Done."])
    assert turn.results == ["Hello, Ada!"]
"""


def starter_files(name: str, language: Literal["python", "lua"]) -> dict[str, str]:
    """Their texts, by file name."""
    if not PLUGIN_NAME.fullmatch(name):
        raise ValueError(NAME_RULE)
    # A tool's name is ASCII, and two plugins cannot share one.
    tool = f"greet_from_{channel_name(name)}".replace("-", "_")
    templates = {
        "python": {MANIFEST: _MANIFEST + _DEPENDENCIES, "plugin.py": _PYTHON, "test_plugin.py": _TEST},
        "lua": {MANIFEST: _MANIFEST, "plugin.lua": _LUA, "test_plugin.py": _TEST},
    }
    return {file: Template(text).substitute(name=name, tool=tool) for file, text in templates[language].items()}
