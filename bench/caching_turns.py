"""A household's conversation of 30 turns, for bench.caching. It is model-written."""

import random
from typing import Any, NamedTuple

_WORDS = (
    "the boiler service is due before winter and the landlord should pay for any parts while we keep each receipt "
    "school term starts on Monday so pack lunch early check train times book a table bring warm coats and call ahead"
)


class Turn(NamedTuple):
    text: str
    reply_words: int
    rounds: tuple[tuple[str, dict[str, Any]], ...] = ()


def prose(words: int, seed: str) -> str:
    """Only its length matters, and that it differs from other texts."""
    return " ".join(random.Random(seed).choices(_WORDS.split(), k=words)).capitalize() + "."


def _read(path: str) -> tuple[str, dict[str, Any]]:
    return "file_read", {"path": path}


def _write(path: str, words: int) -> tuple[str, dict[str, Any]]:
    return "file_write", {"path": path, "content": prose(words, path)}


def _remind(text: str, minutes: int) -> tuple[str, dict[str, Any]]:
    return "cron_add", {"text": text, "in_minutes": minutes}


def _note(text: str) -> tuple[str, dict[str, Any]]:
    return "memory_remember", {"text": text}


def _recall(query: str) -> tuple[str, dict[str, Any]]:
    return "memory_search", {"query": query}


FILE_WORDS = {"lease.txt": 1300, "school.txt": 450, "recipes/stew.md": 300, "budget.txt": 700, "boiler.txt": 900}
TURNS = [
    Turn("Good morning! Do I have anything set for today?", 25, (("cron_list", {}),)),
    Turn("Remind me in 90 minutes to take the washing out.", 15, (_remind("Take the washing out", 90),)),
    Turn("The spare key is with the neighbour at number 12 now.", 12, (_note("The spare key is at number 12."),)),
    Turn("What can I cook tonight with leeks, potatoes and half a chicken?", 220),
    Turn("I think we saved a stew recipe. Can you find it?", 140, (("file_list", {}), _read("recipes/stew.md"))),
    Turn("Make a shopping list from that, for six people, and save it.", 40, (_write("shopping.md", 80),)),
    Turn("Thanks.", 8),
    Turn("How much notice do we have to give on the flat? It should be in the lease.", 110, (_read("lease.txt"),)),
    Turn("And who pays if the boiler breaks?", 90),
    Turn("Draft a polite letter to the landlord about the noise it makes.", 240),
    Turn("Shorter, and mention that we first reported it in October.", 150),
    Turn("Good. Save it as landlord.txt.", 14, (_write("landlord.txt", 150),)),
    Turn("Remind me in three days to chase him.", 15, (_remind("Chase the landlord", 3 * 1440),)),
    Turn("What does error F22 mean on it? The manual is in my files.", 130, (_read("boiler.txt"),)),
    Turn("Is that something I can safely do myself?", 170),
    Turn("Who has the spare key again?", 14, (_recall("spare key"),)),
    Turn("Sum up the school's newsletter for me.", 120, (_read("school.txt"),)),
    Turn(
        "Set reminders for the trip money and the costume.",
        30,
        (_remind("Pay for the school trip", 2 * 1440), _remind("Get the costume ready", 5 * 1440)),
    ),
    Turn("Explain fractions so that an eight-year-old gets it.", 260),
    Turn("Give me five practice questions, with the answers at the end.", 130),
    Turn("Note that the youngest is allergic to hazelnuts.", 14, (_note("The youngest is allergic to hazelnuts."),)),
    Turn("Where did most of our money go last month? See the budget.", 160, (_read("budget.txt"),)),
    Turn("What would be a realistic way to save 200 a month?", 280),
    Turn("Put that plan in a file.", 16, (_write("saving.md", 260),)),
    Turn("Which of my files mention a receipt?", 45, (("file_search", {"text": "receipt while"}),)),
    Turn("How do you say 'the train is late' in French and in Chinese?", 35),
    Turn("Plan a rainy Saturday for two children, with nothing that costs much.", 250),
    Turn("Is there anything I should avoid in the baking you suggested?", 60, (_recall("allergies"),)),
    Turn("Which reminders do I have now?", 60, (("cron_list", {}),)),
    Turn("That's all, good night.", 10),
]
