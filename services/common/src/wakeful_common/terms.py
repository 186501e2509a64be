"""Text as the terms that it is matched by. Stored vectors depend on this, so a change needs a migration."""

import re
import unicodedata
from functools import cache
from itertools import pairwise

import Stemmer

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # \w leaves out the vowel signs inside Indic words
_RUN = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_MARKS}])+)")

_COMMON_ENGLISH = """a about am an and are as at be been but by can could d did do does for from had has have he her him
his how i if in is it its ll m me my of on or our re s she should so t that the their them then there they this to us ve
was we were what when where which who why will with would you your"""
_COMMON = frozenset(
    [*_COMMON_ENGLISH.split(), *"的了是我你他她它们在吗呢吧啊什么这那有和就也都", "什么", "我们", "我的"]
)
_EVERYDAY_ENGLISH = """again all also any ask bad day evening get give go good great hello help here hi just know let
like make may more morning much need night no not note now ok okay one please really say see some sure tell thank
thing think time today too up very want well yes file txt read write remind"""
_EVERYDAY_CHINESE = (
    "今天 现在 一下 一个 这个 那个 怎么 么样 可以 帮我 你好 谢谢 知道 没有 不是 是不 时候 告诉 请问 我想 早上 晚上"
)


def normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def terms_of(text: str) -> list[str]:
    """Stemmed words; and for scripts without spaces, characters and their pairs."""
    terms: list[str] = []
    stemmer = Stemmer.Stemmer("english", 0)  # cheap to make, and not safe to share between threads
    for unspaced, word in _RUN.findall(normalised(text)):
        if word:
            terms.append(word if word in _COMMON else stemmer.stemWord(word))
        else:
            terms += [*unspaced, *map("".join, pairwise(unspaced))]
    return terms


def telling_terms(text: str) -> set[str]:
    """Those that say what a text is about."""
    return set(terms_of(text)) - _COMMON


def is_telling(shared: set[str]) -> bool:
    """Whether two texts that share these terms bear on each other. A lone character of Chinese is half a word."""
    return sum(0.5 if len(term) == 1 else 1 for term in shared - _everyday_terms()) >= 1


@cache
def _everyday_terms() -> frozenset[str]:
    return frozenset(
        [*terms_of(_EVERYDAY_ENGLISH), *_EVERYDAY_CHINESE.split(), *"一个下上天么怎样不要请好很到去来说想会能"]
    )


def coverage(wanted: set[str], text: str) -> float:
    """The share of the wanted terms that the text has."""
    return len(wanted.intersection(terms_of(text))) / len(wanted) if wanted else 0
