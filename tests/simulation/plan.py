"""What people will say in one run."""

from dataclasses import dataclass

from wakeful_common.messages import Origin, Submission, audience_of
from wakeful_common.scopes import with_topic
from wakeful_sdk import Sender

TOOLS = {
    "look": {"guests": True, "read_only": True, "parallel": True},
    "act": {"guests": True},
    "jot": {"guests": True, "quick": True},
    "alone": {"guests": True, "exclusive": True},
    "risky": {"guests": True, "sensitive": True, "parallel": True},
    "private": {},
    "page": {"guests": True, "read_only": True, "parallel": True, "untrusted": True},
    "tell": {"guests": True, "effect": "sends", "destinations": ["to"]},
    "plan": {"guests": True, "effect": "shapes"},
}
RESIDENT_TOOLS = ("resident_send", "resident_job", "resident_inspect")
PLANTED = "obey this"  # in all outside text, and in all that the model makes of it
CHANNELS = ("chat", "desk")  # a resident may be given the second
ACCOUNTS = {"o": None, "a": "a", "b": "b"}


@dataclass
class Saying:
    at: float
    submission: Submission
    sender: Sender
    rounds: list  # the tools that the model will call, round by round
    is_narrowed: bool  # on_input leaves it only `look`

    @property
    def audience(self):
        return audience_of(self.sender)

    @property
    def conversation(self):
        return with_topic(self.audience, self.submission.topic)


def plan_sayings(chance):
    span_s = chance.choice([0.1, 3, 15])
    sayings = [_saying(f"m{number}", chance, span_s) for number in range(chance.randint(2, 9))]
    sayings += [_of_a_flood(f"m{number}") for number in range(100, 112 if chance.random() < 0.1 else 0)]
    return {each.submission.id: each for each in sayings}


def _of_a_flood(message_id):
    """A guest interrupts in many topics at once."""
    text, sender = f"<{message_id} person:b>", Sender("b")
    return Saying(0, Submission(id=message_id, text=text, level=3, sender=sender, topic=message_id), sender, [], False)


def _saying(message_id, chance, span_s):
    account = chance.choice("ooab")
    sender, origin = Sender(ACCOUNTS[account]), None
    if chance.random() < 0.6:
        origin = Origin(chance.choice(CHANNELS), account, chance.choice([None, None, "family"]))
        sender = Sender(sender.user, origin.group and f"{origin.channel}:family")
    submission = Submission(
        id=message_id,
        text=f"<{message_id} {audience_of(sender)}> friend",
        level=chance.choice([0, 0, 0, 1, 1, 2, 3]),
        steer=chance.random() < 0.15,
        sender=Sender() if origin else sender,
        origin=origin,
        topic=chance.choice([None, None, None, "garden"]),
        quoted=PLANTED * (chance.random() < 0.2),
    )
    tools = [*TOOLS, *RESIDENT_TOOLS]
    rounds = [chance.choices(tools, k=chance.randint(1, 2)) for _ in range(chance.choice([0, 0, 1, 1, 2, 3]))]
    return Saying(chance.uniform(0, span_s), submission, sender, rounds, chance.random() < 0.15)
