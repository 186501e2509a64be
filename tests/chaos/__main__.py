"""`python -m tests.chaos FAULTS SEED`, as root. It has an engine of its own, in a network namespace with no way out."""

import sys
import tempfile
from pathlib import Path

from tests.chaos.faults import Disk, plan
from tests.chaos.run import endure
from tests.support import prepare
from tests.support.compose import Compose, copy_tree
from tests.support.engine import private_engine
from tests.support.model import ScriptedModel

count, seed = map(int, sys.argv[1:])
with (
    tempfile.TemporaryDirectory() as folder,
    private_engine(prepare.WHEELS) as engine,
    ScriptedModel(host="0.0.0.0") as model,
):
    compose = Compose(engine, copy_tree(Path(folder)))
    disk = Disk(compose, "redis-data")
    compose.use_model(model)
    try:
        compose("up", "--detach", "--wait", "--scale", "memory=3")
        violations = endure(compose, model, plan(count, seed), seed, disk)
    finally:
        (log := prepare.CACHE / "chaos.log").write_text(compose("logs", "--timestamps"))
        compose("down", "--timeout", "5")
print(*violations or ["Nothing was lost."], f"The containers' logs are in {log}.", sep="\n")
sys.exit(bool(violations))
