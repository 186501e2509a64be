"""Runs a Lua script as an ordinary `Plugin`.

`machine` runs the script's functions, with `calls.lua` as its other half, and `wire` is all that passes between them.
`api.lua` is the global `plugin`. Its functions are operations: typed Python functions, in `offers` and `requests`.
"""

import asyncio
from importlib.util import find_spec
from pathlib import Path

from wakeful_sdk._api.host import Host, loading
from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._errors import ToolError
from wakeful_sdk._lua.offers import OfferOperations
from wakeful_sdk._lua.requests import RequestOperations
from wakeful_sdk._lua.sources import SourceOperations


def load_script(path: Path, name: str) -> Plugin:
    if find_spec("lupa") is None:
        raise ToolError("Lua plugins need the package lupa: install wakeful-sdk[lua]")
    from wakeful_sdk._lua.machine import MAIN, Machine

    plugin, machine = Plugin(name), Machine()
    machine.operations |= SourceOperations(path).operations
    machine.operations |= OfferOperations(plugin, loading.get() or Host(), machine.call).operations
    machine.operations |= RequestOperations(plugin).operations
    # On a loop of its own, since the process's loop starts only once the plugin has loaded.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(machine.call(MAIN, name))
    return plugin
