"""Guests: their names, tools and jobs, and their export and removal."""

import io
import json
import sqlite3
import zipfile
from contextlib import closing

from tests.support.bridge import Bridge
from tests.support.model import call
from tests.support.processes import until
from tests.support.wakeful import Api, unique

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "cron,observability,files"}
MARKER = "zanzibarquartz"

KEEPER = """
    @plugin.on_person_removed
    def erase(user):
        if (plugin.data_dir / "broken").exists():
            raise RuntimeError("the disk is away")
        note(user)
"""


def people_of(wakeful):
    return {each["user"]: each for each in wakeful.api("GET", "people")["people"]}


def signed_in(wakeful, user):
    return Api(wakeful.url, wakeful.api("POST", f"people/{user}/sign-in")["token"], wakeful.model)


def places_with(wakeful, word):
    """The rows of every database in the data folder, and the plain files."""
    places = set()
    for path in filter(lambda each: each.is_file(), wakeful.home.rglob("*")):
        if path.suffix == ".sqlite":
            with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
                tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
                rows = [repr(row) for table in tables for row in database.execute(f'SELECT * FROM "{table}"')]
            places |= {f"{path.name}: {row[:80]}" for row in rows if word in row}
        elif not ({"vectors"} & set(path.parts) or ".sqlite-" in path.name) and word.encode() in path.read_bytes():
            places.add(str(path))
    return places


def test_a_guest_is_exported_whole_and_then_removed_from_every_store(embedded, model):
    name, wakeful = "anastasiya", embedded
    guest, bridge = signed_in(wakeful, name), Bridge(wakeful, phone=name)
    wakeful.api("PUT", f"people/{name}/granted-tools", {"tools": ["resident_list"]})
    wakeful.api("POST", "residents", {"name": "helper", "instructions": "Help."})
    guest.use("cron_add", text=f"See to {MARKER}", when="every day at 9:00")
    guest.use("file_write", path="diary.txt", content=MARKER)
    guest.ask(f"My key is sk-ant-api03-{'aB3dE6gH9' * 10}, for {MARKER}.", topic=MARKER)
    wakeful.ask(f"Between us: {MARKER}", user=name, resident="helper")
    guest.remember({"id": "diary", "text": f"My word is {MARKER}."})
    guest.http.post("/api/v1/attachments?name=../letter.txt", content=MARKER, headers={"Content-Type": "text/plain"})
    bridge.ask("phone", f"undelivered {MARKER}")
    running, _ = guest.begin(f"still running {MARKER}")
    wakeful.remember({"id": "kept", "text": "The word of the owner."})
    until(lambda: any(MARKER in each.read_text() for each in wakeful.data_of("observability").iterdir()), "the log")

    assert guest.http.get(f"/api/v1/people/{name}/export").status_code == 403
    archive = zipfile.ZipFile(io.BytesIO(guest.http.get("/api/v1/me/export").content))
    marked = {each.split("-.._")[-1] for each in archive.namelist() if MARKER.encode() in archive.read(each)}
    assert marked >= {"transcript.jsonl", "memory.jsonl", "letter.txt", "plugins/cron.txt", "workspace/diary.txt"}
    assert b"cron_add" in archive.read("plugins/observability.txt")
    assert b"word of the owner" not in b"".join(map(archive.read, archive.namelist()))
    assert json.loads(archive.read("person.json"))["granted_tools"] == ["resident_list"]

    assert len(places_with(wakeful, MARKER)) > 10
    wakeful.api("DELETE", f"people/{name.upper()}")
    assert places_with(wakeful, MARKER) == places_with(wakeful, name) == set()
    assert (guest.http.get("/api/v1/history").status_code, bridge.due(wait=0)) == (401, [])
    assert wakeful.http.get(f"/api/v1/messages/{running}").status_code == 404
    assert (wakeful.search("word", user=name), wakeful.search("word")) == ([], ["kept"])
    for response in (wakeful.http.delete(f"/api/v1/people/{name}"), wakeful.http.get(f"/api/v1/people/{name}/export")):
        assert (response.status_code, f"no guest named '{name}'" in response.text) == (404, True)
    assert wakeful.api("POST", f"people/{name}/sign-in")["warning"] is None


def test_a_name_is_one_person_in_any_case_and_some_are_refused(embedded, model):
    embedded.ask("first", user="Ben")
    embedded.remember({"id": "pet", "text": "I have a tortoise."}, user="BEN")
    embedded.remember({"id": "pet", "text": "I have a hare."}, user="only-in-memory")
    embedded.ask("second", user=" ben")
    assert ("user", "first") in model.seen("second")[0].transcript
    assert "pet" in embedded.search("tortoise", user="ben")
    assert "second" in json.dumps(embedded.api("GET", "history?user=bEN"))
    invited = embedded.api("POST", "people/ben/sign-in")
    assert (invited["user"], "in use" in invited["warning"]) == ("Ben", True)
    assert {"Ben", "only-in-memory"} == {"Ben", "ben", "BEN", "only-in-memory"} & people_of(embedded).keys()

    for name in ("Owner", "ｏｗｎｅｒ\u200b", ".", "..", " "):
        refusal = embedded.http.post("/api/v1/messages", json={"text": "hello", "user": name})
        assert (refusal.status_code, "cannot be named" in refusal.text) == (400, True)
    for name in ("OWNER", "%2E%2E"):
        assert "cannot be named" in embedded.http.post(f"/api/v1/people/{name}/sign-in").text


def test_any_tool_can_be_granted_to_one_guest_and_withholding_wins(embedded, user):
    def may_use(name):
        return not embedded.results_of(call("resident_list"), user=name)[0].startswith("Error")

    assert "resident_list" in [each["name"] for each in embedded.api("GET", "people")["other_tools"]]
    embedded.api("PUT", f"people/{user}/granted-tools", {"tools": ["resident_list"]})
    assert (may_use(user), may_use(unique("other"))) == (True, False)
    embedded.api("PUT", f"people/{user}/withheld-tools", {"tools": ["cron_add"]})
    assert may_use(user)
    embedded.api("PUT", f"people/{user}/withheld-tools", {"tools": ["resident_list"]})
    assert not may_use(user)


def test_revoking_a_sign_in_stops_the_queue_and_pauses_the_jobs(embedded):
    def states(asker=embedded):
        return {job["text"]: job["state"] for job in asker.api("GET", "jobs")["jobs"]}

    guest = signed_in(embedded, "kid")
    guest.use("cron_add", text="feed the cat", when="every day at 9:00")
    embedded.use("cron_add", text="pay the rent", when="every day at 9:00")
    [own] = guest.api("GET", "jobs")["jobs"]
    [owners] = [job for job in embedded.api("GET", "jobs")["jobs"] if job["user"] is None]
    assert guest.http.delete(f"/api/v1/jobs/{owners['id']}").status_code == 404
    guest = signed_in(embedded, "kid")  # a new link takes nothing away
    ids = [guest.begin("busy")[0], guest.send("waiting")]
    assert states(guest) == {"feed the cat": "active"}

    embedded.api("DELETE", "people/Kid/sign-in")
    assert [embedded.status_of(each) for each in ids] == ["stopped", "stopped"]
    assert states().items() >= {"feed the cat": "paused", "pay the rent": "active"}.items()
    embedded.api("POST", f"jobs/{own['id']}/resume")
    assert states()["feed the cat"] == "active"
    embedded.api("DELETE", f"jobs/{own['id']}")
    assert "feed the cat" not in states()


def test_a_removal_and_the_unpaired_accounts_outlive_a_crash(launch):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="markdown_memory")
    wakeful.add_plugin("keeper", KEEPER)
    wakeful.api("PUT", "backends/memory", {"name": "markdown_memory"})
    wakeful.remember({"id": "diary", "text": f"My word is {MARKER}."}, user="ana")
    wakeful.api("PUT", "backends/memory", {"name": None})
    wakeful.ask(f"My word is {MARKER}.", user="ana")
    bridge = Bridge(wakeful)
    for account in ("friend", "spammer", "typo"):
        bridge.post(account, "hello")
    wakeful.api("PUT", f"channels/{bridge.name}/accounts/spammer", {"blocked": True})
    wakeful.api("DELETE", f"channels/{bridge.name}/accounts/typo")

    wakeful.touch("keeper", "broken")
    failure = wakeful.http.delete("/api/v1/people/ana")
    assert (failure.status_code, "keeper" in failure.text, "the disk is away" in failure.text) == (503, True, True)
    wakeful.restart()
    assert people_of(wakeful)["ana"]["is_being_removed"]
    assert wakeful.http.post("/api/v1/messages", json={"text": "hello", "user": "Ana"}).status_code == 409
    (wakeful.data_of("keeper") / "broken").unlink()
    until(lambda: "ana" not in people_of(wakeful), "the removal to finish")
    assert (wakeful.notes("keeper"), places_with(wakeful, MARKER)) == (["ana"], set())

    assert bridge.post("spammer", "hello again").status_code == 403
    listed = wakeful.api("GET", "people")
    assert [[each["account"] for each in listed[kind]] for kind in ("strangers", "blocked")] == [
        ["friend"],
        ["spammer"],
    ]


def test_a_removal_finishes_once_memory_is_back(launch):
    wakeful = launch("split")
    wakeful.remember({"id": "diary", "text": f"My word is {MARKER}."}, user="ana")
    wakeful.ask(f"Say {MARKER}.", user="ana")
    archive = zipfile.ZipFile(io.BytesIO(wakeful.http.get("/api/v1/people/ana/export").content))
    assert all(MARKER.encode() in archive.read(each) for each in ("memory.jsonl", "transcript.jsonl"))

    wakeful.programs["memory"].kill()
    assert wakeful.http.get("/api/v1/people/ana/export").status_code == 503
    assert "keeps trying" in wakeful.http.delete("/api/v1/people/ana").text
    assert "ana is shut out" in wakeful.services()["kernel"]["problem"]
    wakeful.programs["memory"].start()
    until(lambda: "ana" not in people_of(wakeful), "the removal to finish")
    assert (wakeful.search(MARKER, user="ana"), wakeful.api("GET", "history?user=ana")["messages"]) == ([], [])


def test_a_home_with_no_list_of_guests_keeps_both_spellings_of_a_name(launch):
    def restart_listing(*names):
        wakeful.programs["kernel"].kill()
        with closing(sqlite3.connect(next(wakeful.home.rglob("store.sqlite")))) as database, database:
            database.execute("DELETE FROM rows WHERE name IN ('guests', 'people_migrations')")
            database.executemany("INSERT INTO rows VALUES ('guests', ?, ?)", [(name, b"{}") for name in names])
        wakeful.start()

    wakeful, names = launch(), ["Ben", "Owner", "ben"]
    restart_listing(*names)
    for name in names:
        wakeful.remember({"id": f"of-{name}", "text": "I have a tortoise."}, user=name)
    restart_listing()
    until(lambda: list(people_of(wakeful)) == [None, *names], "those who have only memories to be listed")
    assert [wakeful.search("tortoise", user=name) for name in names] == [[f"of-{name}"] for name in names]
    wakeful.api("DELETE", "people/Owner")
    wakeful.api("DELETE", "people/ben")
    assert wakeful.search("tortoise", user="ben") == ["of-Ben"]
