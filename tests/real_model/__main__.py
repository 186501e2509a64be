"""`make real-model`: a small real model, served by llama.cpp, gets everyday requests through Wakeful's defaults."""

import sys
import tempfile
from pathlib import Path

from tests.real_model.everyday import REQUESTS, Outcome, answers, score
from tests.real_model.serving import WINDOW_TOKENS, connected, served

TARGET = 8


def check_protocol(wakeful):
    [day, *_] = wakeful.api("GET", "usage?days=1")["days"]
    [model] = wakeful.api("GET", "roles")["roles"]["main"]
    print(f"Usage: {day['total']}. The window is {model['window_tokens']} tokens.")
    assert 0 < day["total"]["cached_tokens"] < day["total"]["input_tokens"]
    assert day["total"]["output_tokens"] > 0
    assert model["window_tokens"] == WINDOW_TOKENS


def main(folder):
    with served(folder) as url:
        with connected(folder, "openai", f"{url}/v1") as wakeful:
            passed = score(wakeful)
            check_protocol(wakeful)
        with connected(folder, "anthropic", url) as wakeful:
            (wakeful.workspace / "door.txt").write_text("The door is green.\n")
            outcome = Outcome(wakeful, "Read the file door.txt.")
            print(f"\nThrough the Anthropic adapter: {outcome.message['reply'] or outcome.message['error']}")
            assert answers("green")(outcome)
            check_protocol(wakeful)
    if passed < TARGET:
        sys.exit(f"The score is below the target of {TARGET} of {len(REQUESTS)}.")


with tempfile.TemporaryDirectory() as name:
    main(Path(name))
