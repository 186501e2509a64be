"""What keeping old versions adds to a shell command, in a workspace of 5,000 files.

Two homes take turns: one with those files and one with none. What the empty one still pays is measured apart, by one
tool in two plugins, of which only one can reach the workspace.
"""

import os
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support.model import ScriptedModel, call
from tests.support.wakeful import Wakeful, unique

_FOLDERS, _FILES_EACH, _FILE_BYTES, _ROUNDS = 250, 20, 4096, 51
_TOOL = '@plugin.tool(effect="undoable")\ndef {}():\n    return "Done."\n'
_COMMAND = "date +%s%N > folder0/file0"


def _call_s(wakeful: Wakeful, tool: str, **arguments: str) -> float:
    """From the model's request that is answered with the call, to the one that has its result."""
    text = wakeful.model.on(unique("work"), call(tool, **arguments))
    message = wakeful.ask(text)
    assert len(message["changes"]) == bool(arguments), message
    first, second = wakeful.model.seen(text)
    wakeful.ask("/new")
    return float(second.at - first.at)


def _after_an_edit_s(wakeful: Wakeful) -> float:
    """Then the workspace is listed before the command too, as it always is where inotify cannot be used."""
    (wakeful.workspace / "folder1" / "file0").write_bytes(os.urandom(_FILE_BYTES))
    return _call_s(wakeful, "shell_run", command=_COMMAND)


def main() -> None:
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2)]
        full, bare = (
            stack.enter_context(closing(Wakeful(folder, model, WAKEFUL_BUNDLED_PLUGINS="shell"))) for folder in folders
        )
        (bare.workspace / "folder0").mkdir(parents=True)
        for number in range(_FOLDERS):
            (folder := full.workspace / f"folder{number}").mkdir(parents=True)
            for each in range(_FILES_EACH):
                (folder / f"file{each}").write_bytes(os.urandom(_FILE_BYTES))
        full.start()
        bare.start().add_plugin("apart", _TOOL.format("apart"))
        bare.add_granted("within", _TOOL.format("within"), "workspace")
        started = time.perf_counter()
        full.api("GET", "versions")
        first_s = time.perf_counter() - started
        rounds = [
            (
                *(_call_s(each, "shell_run", command=_COMMAND) for each in (full, bare)),
                _after_an_edit_s(full),
                *(_call_s(bare, tool) for tool in ("within", "apart")),
            )
            for _ in range(_ROUNDS)
        ]
    medians_ms = (statistics.median(side) * 1000 for side in zip(*rounds, strict=True))
    full_ms, bare_ms, edited_ms, within_ms, apart_ms = medians_ms
    files = f"{_FOLDERS * _FILES_EACH:,} files"
    print(f"\n| Median | Time |\n|---|---|\n| A shell command that changes one of {files} | {full_ms:.1f} ms |")
    print(f"| The same in an empty workspace | {bare_ms:.1f} ms |")
    print(f"| Watching a call in an empty workspace | {within_ms - apart_ms:.1f} ms |")
    print(f"| Added in all (the target is under 50) | {full_ms - bare_ms + within_ms - apart_ms:.1f} ms |")
    print(f"| Added just after a person's edit | {edited_ms - bare_ms + within_ms - apart_ms:.1f} ms |")
    print(f"| Copying the {files}, once | {first_s * 1000:,.0f} ms |")


if __name__ == "__main__":
    main()
