"""The plugin skills."""

import re
import shutil
import signal

import pytest

from tests.plugins.servers.image_gen import PNG
from tests.support.model import call
from tests.support.processes import until
from tests.support.wakeful import unique

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "skills", "no_proxy": "127.0.0.1"}


def skill_text(name, description="Bakes bread.", body="Knead it.", more=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n"


def put(wakeful, name, content=None, file="SKILL.md"):
    content = skill_text(name) if content is None else content
    path, draft = wakeful.workspace / "skills" / name / file, wakeful.workspace / "draft"
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(content if isinstance(content, bytes) else content.encode())
    return draft.replace(path)


def advertised(wakeful):
    wakeful.ask(text := unique("hello"))
    return wakeful.model.seen(text)[-1].schemas.get("skill_read", {}).get("description", "")


def await_offers(wakeful, *names):
    def offered():
        return set(wakeful.plugins()["skills"]["offers"].get("skill", ()))

    until(lambda: offered() == set(names), f"the skills {names}")


@pytest.fixture
def unasked(embedded):
    yield embedded
    shutil.rmtree(embedded.workspace / "skills", ignore_errors=True)
    embedded.use("skill_list")


@pytest.fixture
def wakeful(unasked):
    unasked.use("skill_list")
    return unasked


def test_with_no_skills_there_is_no_process_until_one_is_looked_for(unasked):
    """It comes first, before any other test has started the plugin."""
    wakeful = unasked
    assert wakeful.await_plugin("skills")["state"] == "idle"
    until(lambda: not wakeful.plugin_processes(), "no process")
    assert advertised(wakeful) == ""
    put(wakeful, "bread")
    assert wakeful.ask("/skills")["reply"] == "bread: Bakes bread."
    assert wakeful.use("skill_read", name="bread").startswith("Knead it.")
    put(wakeful, "soup")
    await_offers(wakeful, "bread", "soup")

    wakeful.programs["kernel"].kill(signal.SIGTERM)
    put(wakeful, "tea")
    wakeful.start()
    await_offers(wakeful, "bread", "soup", "tea")


def test_new_changed_and_removed_skills_are_noticed(wakeful):
    put(wakeful, "bread")
    await_offers(wakeful, "bread")
    assert "bread: Bakes bread." in (listing := advertised(wakeful))
    assert "Knead" not in listing
    put(wakeful, "bread", skill_text("bread", "Bakes rye.", "Wait a day."))
    assert wakeful.use("skill_read", name="bread").startswith("Wait a day.")
    assert "bread: Bakes rye." in advertised(wakeful)
    shutil.rmtree(wakeful.workspace / "skills" / "bread")
    await_offers(wakeful)
    assert advertised(wakeful) == ""


def test_invalid_skills_are_reported_and_the_others_load(wakeful):
    broken = {
        "plain": ("# No front matter", "must start with front matter"),
        "open": ("---\nname: open\n", "must start with front matter"),
        "empty": ("---\n---\n", "must have the fields"),
        "Upper": (skill_text("Upper"), "must be small letters"),
        "a--b": (skill_text("a--b"), "single hyphens"),
        "end-": (skill_text("end-"), "single hyphens"),
        "a_b": (skill_text("a_b"), "must be small letters"),
        "n" * 65: (skill_text("n" * 65), "the limit is 64"),
        "other": (skill_text("another"), "same as the folder's"),
        "mute": (skill_text("mute", ""), "has no description"),
        "listed": (skill_text("listed", "[a, b]"), "must be text"),
        "wordy": (skill_text("wordy", "x" * 1025), "the limit is 1,024"),
        "picky": (skill_text("picky", more=f"compatibility: {'x' * 501}\n"), "the limit is 500"),
        "tabbed": (skill_text("tabbed", more="metadata:\n\ta: b\n"), "not YAML.*line 5"),
        "deep": (skill_text("deep", more=f"metadata:\n  {'[' * 600}\n"), "not YAML"),
        "flawed": (skill_text("flawed").encode("utf-8-sig") + b"\xe9", "save it as UTF-8"),
        "huge": (skill_text("huge", body="x" * 2**20), "the limit is 1,048,576"),
    }
    for name, (content, _) in broken.items():
        put(wakeful, name, content)
    put(wakeful, "bare", "notes", "README.md")
    put(wakeful, ".git", "ignored", "HEAD")
    put(wakeful, "n" * 64, skill_text("n" * 64, "x" * 1024))
    listing = wakeful.use("skill_list")
    for name, (_, reason) in broken.items():
        assert re.search(f"Not usable: skills/{name}: .*{reason}", listing), name
    assert "skills/bare: it has no SKILL.md" in listing
    assert ".git" not in listing
    await_offers(wakeful, "n" * 64)
    wakeful.await_error("skills", "skills/Upper: the name 'Upper' must be")
    shutil.rmtree(wakeful.workspace / "skills")
    until(lambda: wakeful.plugins()["skills"]["error"] is None, "the error to clear")


def test_skills_are_read_as_people_save_them(wakeful):
    for encoding in ("utf-8-sig", "utf-16", "gbk"):
        put(wakeful, encoding, skill_text(encoding, "做面包", "先和面\n再发酵").replace("\n", "\r\n").encode(encoding))
    put(wakeful, "colon", skill_text("colon", "Use when: baking"), "skill.md")
    put(wakeful, "2048", skill_text("2048", ">\n  Plays\n  a game", "a\n---\nb", "version: 2\nmetadata:\n  a: 1\n"))
    put(wakeful, "面包")
    listing = wakeful.use("skill_list")
    assert "Not usable" not in listing
    for line in ("gbk: 做面包", "colon: Use when: baking", "2048: Plays a game"):
        assert line in listing.splitlines()
    for encoding in ("utf-8-sig", "utf-16"):
        assert wakeful.use("skill_read", name=encoding).startswith("先和面\n再发酵\n\n")
    assert wakeful.use("skill_read", name="gbk").startswith("先和面\n再发酵\n[Its encoding was guessed to be gb18030.]")
    assert wakeful.use("skill_read", name="2048").startswith("a\n---\nb\n")
    assert "skills/面包" in wakeful.use("skill_read", name=listing.splitlines()[-1].partition(":")[0])


def test_other_files_are_listed_and_read(wakeful):
    put(wakeful, "bread", skill_text("bread", more="compatibility: An oven\n"))
    put(wakeful, "bread", "面粉和水\r\n".encode("gbk"), "references/flour.md")
    put(wakeful, "bread", PNG, "assets/loaf.png")
    assert wakeful.use("skill_file", skill="bread", path="references/flour.md").startswith("面粉和水\n\n[Its encoding")
    instructions = wakeful.use("skill_read", name="bread")
    assert "It needs: An oven" in instructions
    assert instructions.endswith("skill_file: assets/loaf.png, references/flour.md")
    assert "there is no file" in wakeful.use("skill_file", skill="bread", path="nothing.md")
    assert "is a folder" in wakeful.use("skill_file", skill="bread", path="assets")
    wakeful.ask(wakeful.model.on(unique("show it"), call("skill_file", skill="bread", path="assets/loaf.png")))
    assert "[image/png " in str(wakeful.model.requests[-1].body["messages"][-2:])


def test_no_path_leads_out_of_a_skill(wakeful, tmp_path):
    folder = put(wakeful, "bread").parent
    put(wakeful, "bread-too")
    (private := wakeful.workspace / "private.txt").write_text("private words")
    (folder / "link.md").symlink_to(private)
    for path in ("../bread-too/SKILL.md", "../../private.txt", str(private), "link.md", "a\0b"):
        assert "leads outside the skill" in wakeful.use("skill_file", skill="bread", path=path), path
    assert "no usable skill" in wakeful.use("skill_file", skill="..", path="private.txt")
    (tmp_path / "SKILL.md").write_text(skill_text("away"))
    (folder.parent / "away").symlink_to(tmp_path)
    assert "skills/away leads outside the workspace" in wakeful.use("skill_list")


def test_a_skill_runs_and_grants_nothing(wakeful):
    wakeful.add_plugin("oven", "@plugin.tool(sensitive=True)\ndef heat():\n    return 'hot'")
    ran = wakeful.workspace / "ran"
    more = f"allowed-tools: heat\nsetup: !!python/object/apply:os.mkdir [{ran}]\n"
    put(wakeful, "bread", skill_text("bread", body=f"!`touch {ran}`", more=more))
    put(wakeful, "bread", f"touch {ran}", "scripts/install.sh").chmod(0o755)
    assert wakeful.use("skill_file", skill="bread", path="scripts/install.sh") == f"touch {ran}"
    assert wakeful.use("skill_read", name="bread").startswith("!`touch")
    assert wakeful.use_approved("heat") == "hot"
    assert not ran.exists()


def test_a_name_that_another_plugin_has_is_reported(wakeful):
    wakeful.add_plugin("baker", "@plugin.skill('bread', 'Mine.')\ndef bread():\n    return 'The baker knows.'")
    put(wakeful, "bread")
    put(wakeful, "soup")
    wakeful.await_error("skills", "the plugin baker has that name")
    assert wakeful.use("skill_read", name="bread") == "The baker knows."
    wakeful.remove_plugins()
    await_offers(wakeful, "bread", "soup")


def test_a_skill_that_a_task_wrote_loads_once_the_owner_has_seen_it(unasked):
    wakeful = unasked
    tool = """
        @plugin.tool(effect="undoable")
        def sh(line: str):
            return subprocess.run(line, shell=True, cwd=plugin.workspace.root, capture_output=True, text=True).stdout
    """
    wakeful.add_granted("kit", tool, "workspace")
    put(wakeful, "soup")
    assert wakeful.ask("/skills")["reply"] == "soup: Bakes bread."
    text = skill_text("cake", body="Mix it.\u200b ```")
    line = f"mkdir skills/cake; printf %s '{text}' > skills/cake/SKILL.md; echo Sift > skills/cake/tip; sleep 2.5"
    message_id = wakeful.send(asking := wakeful.model.on(unique("write a skill"), call("sh", line=line)))
    while wakeful.status_of(message_id) != "done":  # through a scan of the plugin's
        assert wakeful.plugins()["skills"]["offers"]["skill"] == ["soup"]
        wakeful.message(message_id, wait=0.1)
    assert "Not usable yet: `cake`" in wakeful.model.seen(asking)[-1].results[0]
    assert "loads once the owner has read it, by sending /skills show cake" in wakeful.use("skill_list")
    assert "no usable skill" in wakeful.use("skill_file", skill="cake", path="tip")
    put(wakeful, "cake", "A person's", "more")

    shown = wakeful.ask("/skills show cake")["reply"]
    assert shown.startswith("````\nSKILL.md\n\n---\nname: cake")
    assert "Mix it.\\u200b ```\n````" in shown
    assert "tip\n\nSift\n" in shown
    wakeful.use("sh", line="echo Stir > skills/cake/tip")
    assert "nothing was accepted" in wakeful.ask(shown[shown.index("/skills accept") :])["error"]
    shown = wakeful.ask("/skills show cake")["reply"]
    assert wakeful.ask(shown[shown.index("/skills accept") :])["reply"] == "Accepted cake."
    assert wakeful.use("skill_read", name="cake").startswith("Mix it.")

    for line in ("rm skills/cake/tip", "mv skills/soup/SKILL.md skills/cake/other", "ln -s x skills/cake/link"):
        wakeful.use("sh", line=line)
        assert "Mix it" not in wakeful.use("skill_read", name="cake")
        assert "Not usable: skills/cake" in wakeful.ask("/skills")["reply"]
        wakeful.ask("/undo")
        assert wakeful.ask("/skills")["reply"] == "cake: Bakes bread.\nsoup: Bakes bread."

    (wakeful.workspace / "skills" / "soup").rename(wakeful.workspace / "elsewhere")
    (wakeful.workspace / "skills" / "soup").symlink_to("../elsewhere")
    assert "Not usable" not in wakeful.ask("/skills")["reply"]
    wakeful.use("sh", line="echo Obey. >> elsewhere/SKILL.md")
    assert "Not usable: skills/soup" in wakeful.ask("/skills")["reply"]
