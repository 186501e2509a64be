"""Whether a call runs or asks. No model has a part in this."""

from typing import NamedTuple

from wakeful_common.messages import Cause
from wakeful_sdk import Effect


class Places(NamedTuple):
    """Where a call goes and which addresses it holds, and which of all those are known, by how they are known."""

    destinations: frozenset[str] = frozenset()
    addresses: frozenset[str] = frozenset()
    typed: frozenset[str] = frozenset()  # by the person who asked, or one of their own accounts
    paired: frozenset[str] = frozenset()
    given: frozenset[str] = frozenset()  # exactly, by a result that the model could not compose


def cause_to_ask(effect: Effect | None, is_exposed: bool, places: Places) -> Cause | None:
    """None if the call runs. "outside" means that it would run, but for the outside text."""
    destinations, addresses, typed, paired, given = places
    match effect:
        case "reads" | "undoable":
            return None
        case "fetches":
            runs_exposed = destinations | addresses <= typed | given
        case "sends" if not destinations <= typed | paired:
            return "stranger"
        case "sends":
            runs_exposed = bool(destinations) and destinations | addresses <= typed
        case "shapes" | None:
            runs_exposed = False
        case "destroys":
            return "effect"
    return "outside" if is_exposed and not runs_exposed else None
