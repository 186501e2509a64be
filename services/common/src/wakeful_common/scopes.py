"""Whose a memory is. A scope has the name of its main conversation, and its topics' conversations write to it too."""

from wakeful_sdk import Document

HOUSEHOLD = "household"  # what is shared on purpose
RESIDENT_PREFIX = "resident:"
GROUP_PREFIX = "group:"
_BEFORE_TOPIC = "\x1f"  # which no name can hold

OWNER = "The owner"  # as a speaker
NOTE_PREFIX = "note-"  # tells a note from an imported text, whose speaker has not added it
NOT_YOURS = "Only the owner, or whoever added a household note, can correct or forget it."


def may_change(user: str | None, shared: Document) -> bool:
    """A household note's speaker is who added it."""
    return user is None or (shared.id.startswith(NOTE_PREFIX) and shared.speaker == user != OWNER)


def with_topic(scope: str, topic: str | None) -> str:
    """The name of that conversation."""
    return scope if topic is None else f"{scope}{_BEFORE_TOPIC}{topic}"


def scope_in(conversation: str) -> str:
    return conversation.partition(_BEFORE_TOPIC)[0]


def topic_in(conversation: str) -> str | None:
    return conversation.partition(_BEFORE_TOPIC)[2] or None


def residents_scope(resident_id: str, audience: str) -> str:
    return f"{RESIDENT_PREFIX}{resident_id}:{audience}"


def audience_in(conversation: str) -> str:
    scope = scope_in(conversation)
    return scope.split(":", 2)[2] if scope.startswith(RESIDENT_PREFIX) else scope


def is_groups(conversation: str) -> bool:
    return audience_in(conversation).startswith(GROUP_PREFIX)


def readable_from(conversation: str, in_household: bool = False) -> list[str]:
    """A resident reads the main memory too. A group may hold strangers, so only the household's reads its notes."""
    scope, audience = scope_in(conversation), audience_in(conversation)
    return list(dict.fromkeys([scope, audience, *[HOUSEHOLD] * (in_household or not is_groups(conversation))]))


def guest_in(conversation: str) -> str | None:
    """Whose own it is, unless it is the owner's, a group's or the household's."""
    kind, _, name = audience_in(conversation).partition(":")
    return name if kind == "person" else None
