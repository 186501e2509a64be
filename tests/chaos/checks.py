"""What must hold after the faults. Each check gives what was violated."""

import json
from collections import Counter
from contextlib import suppress

from tests.chaos.load import FINAL, content_of
from tests.support.memory import everything, fetch
from tests.support.processes import until


def of_inputs(compose, history, finals):
    """The audit log has an entry for each final status, from the same write."""

    def endings():
        lines = compose("exec", "-T", "kernel", "sh", "-c", "cat /data/data/plugins/observability/*.jsonl").splitlines()
        counts = Counter()
        for line in lines:
            with suppress(ValueError):
                entry = json.loads(line)
                counts[entry["message_id"]] += entry["type"] == "turn"
        return counts

    with suppress(AssertionError):
        until(lambda: finals.keys() <= (+endings()).keys(), "the audit log")
    counts = endings()
    for id, message in finals.items():
        if id in history.vanished or message.get("status") not in FINAL:
            yield f"{id} was accepted, and has no final status: {message}"
        elif counts[id] != 1:
            yield f"{id} was given {counts[id]} final statuses"
        elif history.finals.get(id, message) != message:
            yield f"{id} was {history.finals[id]}, and is {message}"


def of_tools(compose, model, finals):
    runs = Counter(compose("exec", "-T", "kernel", "cat", "/data/data/plugins/tally/marks").split())
    yield from (f"the tool of {id} ran {count} times" for id, count in runs.items() if count > 1)
    told = {request.text for request in model.requests if request.results == ["tallied"]}
    yield from (
        f"the model was told that the tool of {id} ran, and it did not" for id in told & finals.keys() - runs.keys()
    )


def of_memory(wakeful, history):
    listed = {each["id"] for each in everything(wakeful, user="di", limit=200)}
    searched = set(history.remembered[:: max(1, len(history.remembered) // 100)])
    for id in history.remembered:
        if id not in listed or (id in searched and id not in wakeful.search(id, user="di")):
            yield f"the memory {id} was confirmed, and is not found"
    for id, reference in history.media.items():
        if id not in listed or fetch(wakeful, reference, user="di").content != content_of(id):
            yield f"the file {id} was confirmed, and is not found"
    yield from (f"{id} was forgotten, and is back" for id in listed.intersection(history.forgotten))
