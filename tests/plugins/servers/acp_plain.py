"""An agent that uses no library, and misbehaves as its prompt says. With --loads, it can load a session."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say(text):
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(method="session/update", params={"sessionId": session_id, "update": update})


def answer(verb, folder):
    if verb == "die":
        subprocess.Popen(["sleep", "20"])  # holds the pipes
        sys.exit("the disk is on fire")
    if verb == "hang":
        (folder / "hanging").write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}\n")
        time.sleep(600)
    while verb == "babble":
        print("la la la")
    while verb == "drone":
        sys.stdout.write("a" * 65536)
    while verb == "ramble":
        say("and " * 10_000)
    say(session_id)  # the pid of the process that began it
    return {
        "garble": {"result": {"stopReason": 7}},
        "login": {"error": {"code": -32000, "message": "Authentication required"}},
        "fail": {"error": {"code": -32603, "message": "out of credit"}},
        "long": {"result": {"stopReason": "max_tokens"}},
    }.get(verb, {"result": {"stopReason": "end_turn"}})


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if request["method"] == "initialize":
            send(
                id=request["id"],
                result={"protocolVersion": 1, "agentCapabilities": {"loadSession": "--loads" in sys.argv}},
            )
        elif request["method"] == "session/new":
            workspace, session_id = Path(request["params"]["cwd"]), str(os.getpid())
            send(id=request["id"], result={"sessionId": session_id})
        elif request["method"] == "session/load":
            workspace, session_id = Path(request["params"]["cwd"]), request["params"]["sessionId"]
            if (workspace / "cursed").exists():
                os._exit(1)
            (workspace / "loader").write_text(str(os.getpid()))
            say("A replay.")
            send(id=request["id"], result={})
        elif request["method"] == "session/prompt":
            send(id=request["id"], **answer(request["params"]["prompt"][0]["text"], workspace))
            if request["params"]["prompt"][0]["text"] == "leave":
                break
