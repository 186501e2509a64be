"""The machine's clock is set back."""

from tests.support.model import call

TOOL = "plugin.tool(name='greet')(lambda: {!r})"


def test_a_later_plugin_takes_no_name_and_undo_takes_the_last_task(launch, model, tmp_path):
    (folder := tmp_path / "clock").mkdir()
    (clock := folder / "sitecustomize.py").write_text(
        "import time\nreal = time.time\ntime.time = lambda: real() + 3600\n"
    )
    wakeful = launch(PYTHONPATH=folder, WAKEFUL_BUNDLED_PLUGINS="files")
    wakeful.add_plugin("older", TOOL.format("older"))
    wakeful.results_of(call("file_write", path="first.txt", content="1"))
    clock.write_text("")
    wakeful.restart()

    wakeful.add_plugin("newer", TOOL.format("newer"))
    wakeful.await_error("newer", "greet")
    assert wakeful.use("greet") == "older"
    wakeful.results_of(call("file_write", path="second.txt", content="2"))
    wakeful.ask("/undo")
    assert [path.name for path in wakeful.workspace.glob("*.txt")] == ["first.txt"]
