"""Puts a provider's list of models in the order in which a person should consider them."""

import re

from msgspec.structs import replace

from wakeful_common.messages import ModelInfo

# Most lists do not say what a model is for. These words name jobs, so they outlast any one model.
_OTHER_JOBS = re.compile(
    r"embed|rerank|moderation|transcri|whisper|guard"
    r"|(?<![a-z])(tts|speech|audio|realtime|live|image|video|ocr|search)(?![a-z])",
    re.IGNORECASE,
)
_LISTED_AS = {"gemini": "google"}


def arranged(models: list[ModelInfo], vendor: str | None) -> list[ModelInfo]:
    """The current chat models first, each group from the newest. Slow at first with a `vendor`: use a thread."""
    deprecated = _deprecated_by(vendor, [model.name for model in models]) if vendor else set()
    marked = [
        replace(
            model,
            is_for_chat=model.is_for_chat and not _OTHER_JOBS.search(model.name),
            is_deprecated=model.is_deprecated or model.retires_on is not None or model.name in deprecated,
            retires_on=model.retires_on and model.retires_on[: len("YYYY-MM-DD")],
        )
        for model in models
    ]
    return sorted(marked, key=lambda model: (not model.is_for_chat, model.is_deprecated, -(model.created or 0)))


def _deprecated_by(vendor: str, names: list[str]) -> set[str]:
    """According to the tables of the genai-prices package, since some lists give no dates."""
    from genai_prices.data_snapshot import get_snapshot  # 20 MiB, which those with only local models need not pay

    table = next((each for each in get_snapshot().providers if each.id == _LISTED_AS.get(vendor, vendor)), None)
    if table is None or not any(model.deprecated for model in table.models):
        return set()
    return {name for name in names if (model := table.find_model(name)) and model.deprecated}
