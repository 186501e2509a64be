"""What the answers "for this task" and "always" cover. Neither covers a call that would be given a secret."""

import hashlib

import msgspec
from msgspec.structs import replace

from wakeful_common.messages import Coverage, Source, StandingApproval
from wakeful_kernel.state.frame import Asked
from wakeful_kernel.trust.addresses import site_of
from wakeful_sdk import Sender


def for_task(asked: Asked) -> Coverage | None:
    if asked.secrets:
        return None
    if asked.effect == "fetches":
        return Coverage("sites", {}, sorted(set(map(site_of, asked.destinations))), _is_after_outside(asked))
    return _to_recipients(asked) or Coverage("any", after_outside=_is_after_outside(asked))


def for_always(asked: Asked) -> Coverage | None:
    if asked.secrets:
        return None
    return _to_recipients(asked) or Coverage("arguments", asked.call.arguments, after_outside=_is_after_outside(asked))


def task_answer_covers(answered: Asked, asked: Asked) -> bool:
    given, wanted = for_task(answered), for_task(asked)
    if not (given and wanted) or _kind_of(answered) != _kind_of(asked):
        return False
    is_within = given.kind == wanted.kind and set(wanted.places) <= set(given.places)
    return asked.call.arguments in answered.others or (is_within and given.after_outside >= wanted.after_outside)


def standing_for(sender: Sender, asked: Asked, covers: Coverage) -> StandingApproval:
    """It is for one person, conversation, tool and reason, so that it never answers another question."""
    scope = (sender.user, sender.group, asked.plugin, asked.call.name, asked.reason)
    identity = scope if covers.kind == "any" else (*scope, asked.effect, covers)
    digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()
    return StandingApproval(digest[: 12 if covers.kind == "any" else 32], *scope, covers, asked.title)


def standing_ids(sender: Sender, asked: Asked, is_sensitive: bool) -> list[str]:
    """Of the answers that would cover it."""
    if (own := for_always(asked)) is None:
        return []
    coverages = [own, replace(own, after_outside=True)]
    if not own.after_outside and (is_sensitive or asked.cause == "reason"):
        coverages.append(Coverage("any"))  # as format 1 stored them
    return [standing_for(sender, asked, each).id for each in coverages]


def _is_after_outside(asked: Asked) -> bool:
    """Whoever allows a tool again and again expects its results, or no answer could cover a second call."""
    return any(each != Source("tool", asked.call.name) for each in asked.sources)


def _to_recipients(asked: Asked) -> Coverage | None:
    is_addressed = asked.effect == "sends" and asked.destinations
    return Coverage("destinations", {}, sorted(asked.destinations), _is_after_outside(asked)) if is_addressed else None


def _kind_of(asked: Asked) -> tuple[object, ...]:
    return asked.plugin, asked.call.name, asked.effect, asked.reason
