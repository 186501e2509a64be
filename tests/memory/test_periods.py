from datetime import datetime

import pytest

from wakeful_memory.periods import period_in

NOW = datetime(2026, 3, 15, 12).astimezone()


@pytest.mark.parametrize(
    ("question", "day", "days"),
    [
        ("what happened on 7 may, 2023?", "2023-05-07", 1),
        ("may 7th 2023", "2023-05-07", 1),
        ("2023-05-07", "2023-05-07", 1),
        ("2023年5月7日我们去了哪里", "2023-05-07", 1),
        ("on the 24th of december", "2025-12-24", 1),
        ("in february 2024", "2024-02-15", 29),
        ("12月的事", "2025-12-16", 31),
        ("in 2021", "2021-07-02", 365),
        ("yesterday", "2026-03-14", 1.5),
        ("two weeks ago", "2026-03-01", 10.5),
        ("三年前", "2023-03-16", 547.5),
        ("十二天前", "2026-03-03", 1.5),
        ("二十天以前", "2026-02-23", 1.5),
        ("两三天前", "2026-03-12", 1.5),
        ("大前天", "2026-03-12", 1.5),
        ("前天", "2026-03-13", 1.5),
        ("三月五号", "2026-03-05", 1),
        ("二〇二三年十二月二十一日", "2023-12-21", 1),
        ("去年5月", "2025-05-16", 31),
        ("去年三月五号", "2025-03-05", 1),
        ("on 5 march last year", "2025-03-05", 1),
        ("今年12月", "2026-12-16", 31),
    ],
)
def test_a_period_is_read(question, day, days):
    period = period_in(question, NOW)
    middle = datetime.fromtimestamp((period.start + period.end) / 2).astimezone()
    assert (f"{middle:%Y-%m-%d}", period.days) == (day, days)


@pytest.mark.parametrize("question", ["may i come?", "the code is 2023", "31 june", "13月", "2023-99-99", "0 dec", ""])
def test_other_words_name_none(question):
    assert period_in(question, NOW) is None


@pytest.mark.parametrize("question", ["目前天气怎么样", "以前天天跑步", "马上周末了", "晚上月亮很圆"])
def test_characters_of_neighbouring_words_name_none(question):
    assert period_in(question, NOW) is None
