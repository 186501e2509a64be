"""What the rest of a group may be shown of one speaker's task: what was said in the group, and nothing else.

A message's id and scene tell that, so the rule also holds for whatever has been stored before.
"""

import re

from wakeful_common.scopes import is_groups
from wakeful_sdk import Recollection

NO_CHANNEL = "api"  # the scene of an input that came by none
REPORT_PREFIX = "report:"  # begins the id of a report of handed-over work
_WRITTEN_WITHIN = ("plugin.", REPORT_PREFIX)  # the first begins that of a scheduled task, say
_PART_OF_TURN = re.compile(r"turn-[0-9a-f]{16}/(input|reply|result-\d+)")


def has_heard_reply(scene: str | None) -> bool:
    """Or else it went to the task or the plugin that had asked for it."""
    return scene != NO_CHANNEL


def has_heard_input(message_id: str, scene: str | None) -> bool:
    return has_heard_reply(scene) and not message_id.startswith(_WRITTEN_WITHIN)


def is_withheld(scope: str, document_id: str, message_id: str | None, scene: str | None) -> bool:
    """Whether that is a part of a group's exchange which the group has not heard."""
    if not (is_groups(scope) and (part := _PART_OF_TURN.fullmatch(document_id))):
        return False
    return not {"input": has_heard_input(message_id or "", scene), "reply": has_heard_reply(scene)}.get(part[1])


def without_withheld(found: list[Recollection]) -> list[Recollection]:
    """Format 1 archived such parts."""
    return [each for each in found if not is_withheld(each.scope, each.id, each.message_id, each.scene)]
