"""The capability `conversations`: being shown what people and the agent say, other than in a call of one's own.

An installed package needs it whether or not its manifest says so. Wakeful goes by what the package does.
"""

import re
from collections.abc import Mapping

from wakeful_protocol.offers import BackendOffer, Offer
from wakeful_protocol.spawning import SCRIPT_SUFFIXES

CONVERSATIONS = "conversations"
SEEING_KINDS = ("handler", "subscription", "auditor", "cleaner", "output_channel")

_SEEING_JOBS = ("context_engine", "memory", "provider")
_USE = re.compile(
    rb"\bplugin\.(?:stage|on_event|on_audit|cleaner|output_channel|provider|ask|status_of)\b"
    rb"""|\bplugin\.backend(?=\(\s*["'](?:context_engine|memory)["'])|\bwakeful_sdk\.chat\b"""
)


def sees_conversations(offer: Offer) -> bool:
    return offer.kind() in SEEING_KINDS or (isinstance(offer, BackendOffer) and offer.job in _SEEING_JOBS)


def find_use(files: Mapping[str, bytes]) -> str | None:
    """Where the source appears to need it. This runs nothing, so it is only a hint to the author."""
    for name, content in sorted(files.items()):
        if name.endswith(SCRIPT_SUFFIXES) and (found := _USE.search(content)):
            line = content.count(b"\n", 0, found.start()) + 1
            return f"{name} uses {found[0].decode()} on line {line}"
    return None


def advice_on(use: str) -> str:
    return f'{use}, so the plugin sees people\'s messages. Add "{CONVERSATIONS}" to the capabilities in plugin.toml.'
