"""How often an idle Wakeful wakes: the context switches of all its processes' threads, as /proc counts them."""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.rig import ALL_PLUGINS
from tests.support import prepare
from tests.support.model import ScriptedModel, call
from tests.support.processes import context_switches, until
from tests.support.wakeful import Wakeful

_SETTLE_S, _MEASURE_S = 20, 60
_TARGET = 5
_SKILL = "---\nname: tea\ndescription: How to make tea.\n---\nBoil water.\n"


def _use(wakeful: Wakeful) -> None:
    """Leaves plugins running, a reminder waiting, and a skill, a plugin and a persona to watch."""
    (wakeful.home / "persona.md").write_text("Be kind.")
    wakeful.add_plugin("dice", '@plugin.tool\ndef roll() -> int:\n    "Roll a die."\n    return 4')
    wakeful.remember(*({"text": f"Note {number} is about tea."} for number in range(50)))
    for tool, arguments in (
        ("roll", {}),
        ("file_write", {"path": "list.txt", "content": "milk"}),
        ("file_write", {"path": "skills/tea/SKILL.md", "content": _SKILL}),
        ("skill_list", {}),
        ("shell_run", {"command": "cat list.txt"}),
        ("cron_add", {"text": "Water the plants.", "when": "in 5 hours"}),
        ("memory_search", {"query": "tea"}),
    ):
        _, result = wakeful.follow(call(tool, **arguments), answer="once")
        assert not result.startswith("Error"), result


def _measure(name: str, wakeful: Wakeful) -> float:
    time.sleep(_SETTLE_S)
    pid = wakeful.programs["kernel"].process.pid
    before = context_switches(pid)
    time.sleep(_MEASURE_S)
    switches = context_switches(pid) - before
    for thread, count in switches.most_common():
        print(f"{count / _MEASURE_S:6.2f} {thread}", file=sys.stderr)
    rate = float(switches.total() / _MEASURE_S)
    print(f"| {name} | {rate:.1f} | {len(wakeful.plugin_processes()) + 1} |", flush=True)
    return rate


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        closing(Wakeful(Path(folder), model, **ALL_PLUGINS, WAKEFUL_EMBEDDING_MODEL=prepare.MULTILINGUAL)) as wakeful,
    ):
        wakeful.start()
        until(lambda: "starting" not in {each["state"] for each in wakeful.plugins().values()}, "the plugins")
        print("\n| Idle | Wake-ups a second | Processes |\n|---|---|---|")
        fresh = _measure("After a first start", wakeful)
        _use(wakeful)
        with wakeful.events():
            used = _measure("After use, with an event stream open", wakeful)
    sys.exit(max(fresh, used) >= _TARGET)


if __name__ == "__main__":
    main()
