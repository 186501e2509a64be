"""What memory may assume of its graph, on SQLite and on real Neo4j alike."""

import asyncio
import sqlite3
import uuid
from itertools import permutations

import pytest

from wakeful_common.errors import WakefulError
from wakeful_memory.graph import Claim, Probe
from wakeful_memory.graph.embedded import open_sqlite_graph
from wakeful_memory.graph.knowledge import Knowledge, edge_of
from wakeful_memory.graph.server import open_neo4j_graph

FUEL = edge_of(Claim("boiler", "burns", "gas", "manual", 100.0))
MAKER = edge_of(Claim("boiler", "made by", "Vaillant", "tour", 150.0, True))
PLACE = edge_of(Claim("cellar", "holds", "boiler", "tour", 200.0))
AROUND_BOILER = [Probe("boiler", True), Probe("boiler", False)]
FAMILY = [
    Claim("me", "sister", "Ann", "sister", 1),
    Claim("Ann", "husband", "Tom", "husband", 2),
    Claim("Tom", "works_at", "Acme", "work", 3),
    Claim("me", "hobby", "chess", "chess", 4),
]
HOMES = [
    Claim("me", "lives_in", "Paris", "paris", 100),
    Claim("me", "moved to", "Berlin", "berlin", 200),
    Claim("me", "住在", "上海", "shanghai", 300),
]


@pytest.fixture(params=["sqlite", pytest.param("neo4j", marks=pytest.mark.slow)])
def open_graph(request, tmp_path):
    if request.param == "sqlite":
        return lambda: open_sqlite_graph(tmp_path / "graph.sqlite")
    url = request.getfixturevalue("neo4j_url")
    return lambda: open_neo4j_graph(url)


@pytest.fixture
async def graph(open_graph):
    async with open_graph() as graph:
        yield graph


@pytest.fixture
def knowledge(graph):
    return Knowledge(graph)


@pytest.fixture
def scope():
    return uuid.uuid4().hex


async def close(knowledge, scope, query, **options):
    leads = await knowledge.leads(scope, query, 10, **options)
    assert all(0 < closeness <= 1 for closeness in leads.values())
    return [source for source, closeness in leads.items() if closeness >= 0.5]


async def ends(knowledge, scope, claims):
    facts = await knowledge.facts_of(scope, [claim.source for claim in claims])
    return {source: fact.until.timestamp() for source, [fact] in facts.items() if fact.until}


async def test_edges_are_found_from_either_end_after_reopening(open_graph, scope):
    async with open_graph() as graph:
        await graph.add(scope, [FUEL, MAKER, PLACE])
    async with open_graph() as graph:
        await graph.check()
        assert await graph.known(scope, ["gas", "cellar", "attic"]) == {"gas", "cellar"}
        assert await graph.newest(scope, AROUND_BOILER, 10) == {FUEL, MAKER, PLACE}
        assert await graph.newest(scope, AROUND_BOILER, 1) == {MAKER, PLACE}
        assert await graph.newest(scope, [Probe("boiler", True, FUEL.topic)], 1) == {FUEL}
        assert await graph.newest(scope, [], 10) == set()


async def test_replicas_learning_at_once_make_no_duplicates(open_graph, scope):
    async with open_graph() as first, open_graph() as second:
        claims = [FUEL.claim, PLACE.claim, FUEL.claim]
        await asyncio.gather(*(Knowledge(graph).learn(scope, claims) for graph in (first, second) * 4))
        await first.add(scope, [edge_of(FUEL.claim._replace(subject="The Boiler"))])
        assert len(await first.stated_by(scope, ["manual", "tour"])) == 2


async def test_forgetting_a_source_spares_what_another_also_said(graph, scope):
    confirmed = edge_of(PLACE.claim._replace(source="invoice"))
    await graph.add(scope, [FUEL, MAKER, PLACE, confirmed])
    for _ in range(2):
        await graph.forget(scope, ["tour"])
    assert await graph.newest(scope, AROUND_BOILER, 10) == {confirmed, FUEL}
    assert await graph.known(scope, ["vaillant", "cellar"]) == {"cellar"}


async def test_scopes_are_apart(graph, knowledge, scope):
    other = f"{scope}:other"
    await knowledge.learn(scope, HOMES[:1])
    await knowledge.learn(other, HOMES + FAMILY)
    assert await close(knowledge, scope, "Where do Tom and I live?") == ["paris"]
    assert await ends(knowledge, scope, HOMES) == {}
    await graph.forget(other, ["paris"])
    await graph.erase(other)
    assert await graph.known(other, ["me", "tom", "acme"]) == set()
    assert await close(knowledge, scope, "Paris") == ["paris"]


async def test_names_stay_text(knowledge, scope):
    odd = Claim('O\'Neil {"x": $y}', "`is`; -- near", "锅炉" * 5000, "$source", -1e9)
    await knowledge.learn(scope, [odd, odd._replace(subject="?!")])
    [fact] = (await knowledge.facts_of(scope, ["$source"]))["$source"]
    assert (fact.subject, fact.relation, fact.object, fact.at.timestamp()) == (*odd[:3], odd.at)


async def test_a_question_is_followed_through_two_entities(knowledge, scope):
    await knowledge.learn(scope, [*FAMILY, Claim("Acme", "located in", "Leeds", "too far", 5)])
    query = "Where does my sister's husband work?"
    assert await close(knowledge, scope, query) == ["sister", "husband", "work"]
    assert await close(knowledge, scope, "我姐姐的老公在哪里工作？") == ["sister", "husband", "work"]
    assert "too far" not in await knowledge.leads(scope, query, 10)
    assert list(await knowledge.leads(scope, query, 1)) == ["sister"]


async def test_saying_i_recalls_only_what_is_asked_about(knowledge, scope):
    others = [
        Claim("me", "likes", "jazz", "jazz", 1),
        Claim("me", "drives", "Toyota Corolla", "car", 1),
        Claim("me", "favourite food", "ramen", "food", 1),
        Claim("Bob", "lives in", "Paris", "bob", 1),
    ]
    await knowledge.learn(scope, [*FAMILY, HOMES[0], *others])
    for query in ("I'd like a poem for my wall", "我想听个笑话", "What is my favourite colour?", ""):
        assert await knowledge.leads(scope, query, 10) == {}
    assert await close(knowledge, scope, "Where do I live?") == ["paris"]
    assert await close(knowledge, scope, "Where do I live?", speaker="Bob") == ["bob"]
    assert await close(knowledge, scope, "Is my Toyota insured?") == ["car"]


async def test_a_name_is_found_however_it_is_written(knowledge, scope):
    spellings = {
        "The Blue-Door Café": "is ＢＬＵＥ door café's roof new?",
        "WiFi": "the wi-fi is down",
        "strawberry": "any strawberries?",
        "cats": "a cat",
        "王小明": "请问王小明今天来吗",
        "Acme": "他在Acme吗",
        "C++": "teach C++",
        "C#": "teach C#",
        "Will": "ask Will",
    }
    await knowledge.learn(scope, [Claim(name, "tag", f"x{n}", name, 1) for n, name in enumerate(spellings)])
    for name, query in spellings.items():
        assert await close(knowledge, scope, query) == [name]
    assert await close(knowledge, scope, "Will it rain?") == []


async def test_the_latest_value_is_current_in_any_order_of_arrival(graph, knowledge, scope):
    for order in permutations(HOMES):
        await graph.erase(scope)
        for claim in order:
            await knowledge.learn(scope, [claim])
        assert await ends(knowledge, scope, HOMES) == {"paris": 200, "berlin": 300}
    for query in ("Where do I live?", "我住哪里", "How is Paris?"):
        leads = await knowledge.leads(scope, query, 10)
        assert leads["shanghai"] > leads["paris"]
    await graph.forget(scope, ["berlin", "shanghai"])
    assert await ends(knowledge, scope, HOMES) == {}


@pytest.mark.parametrize(
    ("first", "second", "single", "is_ended"),
    [
        ("hobby", "hobbies", True, False),
        ("爱好", "爱好", True, False),
        ("close friend", "close friend", True, False),
        ("drives", "drives", False, False),
        ("drives", "Drives", True, True),
        ("worksAt", "is employed by", False, True),
        ("works at", "works with", True, False),
        ("lives in", "lived in", True, False),
    ],
)
async def test_only_single_valued_relations_supersede(knowledge, scope, first, second, single, is_ended):
    claims = [Claim("Ann", first, "one", "old", 1, single), Claim("ann", second, "two", "new", 2, single)]
    await knowledge.learn(scope, claims)
    assert await ends(knowledge, scope, claims) == ({"old": 2} if is_ended else {})


async def test_an_alias_merges_until_it_is_forgotten(graph, knowledge, scope):
    claims = [
        Claim("Robert Smith", "lives in", "Leeds", "leeds", 1),
        Claim("Bob", "lives in", "New York", "new york", 2),
        Claim("Bob", "lives in", "NYC", "nyc", 3),
        Claim("Bob", "also known as", "Robert Smith", "bob", 4),
        Claim("NYC", "alias", "New York", "city", 5),
    ]
    await knowledge.learn(scope, claims)
    assert await ends(knowledge, scope, claims) == {"leeds": 2}
    assert (await close(knowledge, scope, "Where does Robert Smith live?"))[:2] == ["nyc", "new york"]
    await graph.forget(scope, ["bob"])
    assert await ends(knowledge, scope, claims) == {}
    assert await close(knowledge, scope, "Where does Robert Smith live?") == ["leeds"]


async def test_a_hub_neither_hides_an_old_fact_nor_floods_the_prompt(knowledge, scope):
    noise = [Claim(hub, "saw", f"film {n}", f"{hub}{n}", 10 + n) for hub in ("me", "Tom") for n in range(100)]
    await knowledge.learn(scope, FAMILY + noise)
    assert await close(knowledge, scope, "Where does my sister's husband work?") == ["sister", "husband", "work"]
    assert await close(knowledge, scope, "Where does Tom work?") == ["work"]
    await knowledge.learn(scope, [Claim("me", "works on", f"task {n}", f"task{n}", 10 + n) for n in range(100)])
    assert (await close(knowledge, scope, "Where does my sister's husband work?"))[:3] == ["sister", "husband", "work"]


async def test_a_query_that_names_nothing_costs_one_statement(tmp_path, monkeypatch):
    statements, connect = [], sqlite3.connect

    def traced(path):
        connection = connect(path)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    async with open_sqlite_graph(tmp_path / "graph.sqlite") as graph:
        await Knowledge(graph).learn("owner", FAMILY)
        statements.clear()
        assert await Knowledge(graph).leads("owner", "How tall is Everest?", 10) == {}
        assert len(statements) == 1


async def test_a_forgotten_name_is_gone_from_the_files(tmp_path):
    async with open_sqlite_graph(tmp_path / "graph.sqlite") as graph:
        await Knowledge(graph).learn("owner", [*FAMILY, Claim("Tom", "alias", "Zanzibar", "secret", 1)])
        await graph.forget("owner", ["secret"])
        assert not any(b"zanzibar" in path.read_bytes().lower() for path in tmp_path.iterdir())


async def test_everything_comes_once_with_its_scope(graph, scope):
    many = [edge_of(Claim("meter", "read", str(number), "log", float(number))) for number in range(510)]
    await graph.add(scope, many)
    await graph.add(other := f"{scope}-other", [MAKER])
    found = [pair async for page in graph.everything() for pair in page if pair[0] in (scope, other)]
    assert sorted(found) == sorted([(other, MAKER), *((scope, edge) for edge in many)])


async def test_a_newer_neo4j_is_refused_untouched(neo4j_url):
    async with open_neo4j_graph(neo4j_url) as graph:
        await graph._run("CREATE (:WakefulFormat {name: 'newer', version: 99})")
        try:
            with pytest.raises(WakefulError, match="written by a newer Wakeful"):
                await open_neo4j_graph(neo4j_url).__aenter__()
        finally:
            [(version,)] = await graph._run(
                "MATCH (f:WakefulFormat {name: 'newer'}) WITH f, f.version AS version DELETE f RETURN version"
            )
    assert version == 99
