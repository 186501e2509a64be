"""`python -m tests.release.stored_chat COMMAND` stored a home and a backup, with the `wakeful` of format 1."""

import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.memory import everything
from tests.support.model import ScriptedModel, call, delta
from tests.support.wakeful import Wakeful

HOME = Path(__file__).with_name("chats") / "format-1.tar.xz"
BACKUP = HOME.with_name("format-1.wakeful")


def _fill(wakeful, model):
    def by_channel(channel, account, text, **fields):
        body = {"account": account, "text": text, **fields}
        wakeful.message(wakeful.api("POST", f"channels/{channel}/messages", body)["id"])

    for text in ("Archived.", "Forgotten.", "Misspelt.", "/new"):
        wakeful.ask(text)
    ids = {each["text"]: each["id"] for each in everything(wakeful)}
    wakeful.api("DELETE", f"memory/documents/{ids['Forgotten.']}")
    wakeful.api("PUT", f"memory/documents/{ids['Misspelt.']}", {"text": "Corrected."})
    wakeful.ask(model.on("With a call.", [delta(content="I will look."), *call("no_such_tool")]))
    stopped, hold = wakeful.begin("Stopped.")
    wakeful.stop(id=stopped)
    hold.set()
    wakeful.api("POST", "residents", {"name": "clerk"})
    for channel, account, user in [("pager", "1", None), ("pager", "7", "bo"), ("desk", "7", "bo")]:
        wakeful.api("PUT", f"channels/{channel}/accounts/{account}", {"user": user} if user else {"owner": True})
    wakeful.api("PUT", "channels/desk", {"resident": "clerk"})
    for account, text in [("7", "Bo, archived."), ("1", "/new"), ("1", "The owner, in the context.")]:
        by_channel("pager", account, text, group="family")
    by_channel("desk", "7", "To the clerk.")
    wakeful.ask(model.on("Hand it over.", call("resident_send", name="clerk", text="A job.")))
    model.await_request("A job.")
    wakeful.ask("Last.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        with closing(Wakeful(Path(folder), model, sys.argv[1]).start()) as wakeful:
            _fill(wakeful, model)
            wakeful.programs["kernel"].kill(signal.SIGTERM)
            wakeful.run("backup", BACKUP).check_returncode()
        unwanted = [f"--exclude={each}" for each in ("./cache", "./log-path", "./last-good.json", "./url")]
        pack = ["tar", "--sparse", "--numeric-owner", "-cJf", HOME, *unwanted, "."]
        subprocess.run(pack, cwd=wakeful.home, check=True)
