"""The plugin browser, with real Chromium. The owner has allowed one loopback site, and not the other."""

import asyncio
import io
import re
import socket
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from PIL import Image

from tests.plugins.servers.browser import Site
from tests.support.model import call
from tests.support.processes import need_program, until
from tests.support.wakeful import COMMAND, Wakeful, unique
from wakeful_kernel.plugins.runtime.confine import landlock_abi
from wakeful_plugins.browser import confine, session
from wakeful_plugins.browser.backend import Chromium, SharedBrowser
from wakeful_plugins.browser.proxy import Proxy
from wakeful_sdk import AddressGuard, NotConfiguredError, ToolError

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "browser", "no_proxy": "127.0.0.1"}
REFUSAL = "127.0.0.1 is a private address, and the owner has not allowed it"
FORM = """<title>Order</title><form method=post action=/echo>
<label>Name <input name=name value=old></label> <input name=email> <input type=password name=pin>
<label>Size <select name=size><option>Small<option value=l>Large</select></label>
<label><input type=checkbox name=gift> Gift</label> <input type=hidden name=key value=unseen> <button>Send</button>
</form>"""


def ref(page, label):
    found = re.search(rf"\[(\d+) {re.escape(label)}", page)
    assert found, page
    return int(found[1])


def chromium_of(wakeful):
    """The newest main process, if this Wakeful has one."""
    return next(reversed(chromiums_under(*wakeful.plugin_processes())), None)


def chromiums_under(*parents):
    lines = {each: line_of(each) for parent in parents for each in parent.children(recursive=True)}
    mains = [each for each, line in lines.items() if "--remote-debugging-pipe" in line and "--type=" not in line]
    return sorted(mains, key=psutil.Process.create_time)


def line_of(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


class Direct:
    """The back end without the kernel: its waits can be shortened, and its names all stand for loopback."""

    def __init__(self, program, site):
        self.looked_up, self.loop = set(), asyncio.Runner()
        self.shared = SharedBrowser(program, AddressGuard([site.host], resolver=self._resolve))
        self.use = self.agent()  # each agent costs a start of Chromium

    async def _resolve(self, name):
        self.looked_up.add(name)
        return ["127.0.0.1"] if name in ("127.0.0.1", "site.test") else []

    def agent(self):
        backend = Chromium(self.shared)
        return lambda method, *arguments: self.loop.run(getattr(backend, method)("owner", *arguments))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site() as site:
        site.serve_tls_too(need_program("openssl", "apt install openssl"), tmp_path_factory.mktemp("tls"))
        yield site


@pytest.fixture
def forbidden():
    with Site() as site:
        yield site
    assert site.connections == 0


@pytest.fixture(scope="module")
def direct(site):
    direct = Direct(need_program("chromium", "apt install chromium"), site)
    with direct.loop:
        try:
            # Before any test gives Chromium the real resolver: it must ask for nothing of its own accord.
            use = direct.use
            with pytest.raises(ToolError, match="ERR_CERT"):
                use("open", f"https://{site.host}")
            page = use("open", site.page(FORM))
            use("type", ref(page, "password"), "hunter2", True)
            assert direct.looked_up == {"127.0.0.1"}
            yield direct
        finally:
            direct.loop.run(direct.shared.close())


@pytest.fixture(scope="module")
def _allowed(_shared_embedded, site, direct):
    _shared_embedded.configure("browser", allow_private=[site.host])


@pytest.fixture
def wakeful(embedded, _allowed):
    return embedded


@pytest.fixture
def visit(wakeful, site):
    return lambda html, **answer: wakeful.use("browser_open", url=site.page(html, **answer))


@pytest.fixture
def click(wakeful):
    return lambda page, label, **options: wakeful.use("browser_click", ref=ref(page, label), **options)


def test_chromium_starts_late_and_outlives_the_stopped_call_that_started_it(wakeful, site, visit):
    assert "no page is open" in wakeful.use("browser_read")
    assert not chromium_of(wakeful)
    wakeful.send(wakeful.model.on(unique("open it"), call("browser_open", url=f"{site.url}/hang/first")))
    until(lambda: "/hang/first" in site.paths, "the request", timeout_s=60)
    chromium = chromium_of(wakeful)
    assert wakeful.stop(all=True)
    assert "Still here" in visit("Still here")
    assert chromium_of(wakeful) == chromium


def test_a_page_is_read_as_it_is_shown(visit, click, site):
    page = visit(f"""<title>News</title><h2>Tea 茶</h2><p>Read <a href=/echo>the <b>rest</b></a>.
        <p hidden>secret <a href=/>secret</a><p style=visibility:hidden>secret<details><summary>More</summary>secret
        </details><ul><li>one</ul><table><tr><td>a<td>b</table><img alt=Cat><pre>if x:\n    y</pre><div id=host></div>
        <script>host.attachShadow({{mode: "open"}}).innerHTML = "<button disabled>Shadow</button>"</script>
        <iframe src="{site.page("<button onclick='this.innerText=6*7'>Inner</button>")}"></iframe>""")
    assert (
        "Title: News\n\n## Tea 茶\nRead [N link: the rest].\n[N button: More]\n- one\na | b\n(image: Cat)\n"
        "if x:\n    y\n[N button: Shadow (disabled)]\n\nIn a frame:\n[N button: Inner]"
    ) in re.sub(r"\[\d+ ", "[N ", page)
    assert "button: 42]" in click(page, "button: Inner")


def test_a_form_is_filled_in_and_sent(wakeful, visit, click):
    page = visit(FORM)

    def fill(label, text, **options):
        return wakeful.use("browser_type", ref=ref(page, label), text=text, **options)

    assert 'field: Name = "Zoë"]' in fill("field: Name", "Zoë")
    assert "password: pin (filled)]" in fill("password", "hunter2")
    assert "the options are Small | Large" in fill("select", "Huge")
    assert 'select: Size = "Large"' in fill("select", "large")
    assert "cannot be used so" in fill("button", "text")
    ticked = click(page, "checkbox: Gift")
    assert "Gift (checked)]" in ticked
    assert not re.search("hunter2|unseen", ticked)
    assert "sent: name=Zo%C3%AB&email=a&pin=hunter2&size=l&gift=on&key=unseen" in fill("field: email", "a", submit=True)


def test_a_removed_guests_session_ends(wakeful, site):
    def use(tool, **arguments):
        wakeful.api("PUT", "people/ana/granted-tools", {"tools": [tool]})
        return wakeful.results_of(call(tool, **arguments), user="ana")[0]

    wakeful.api("PUT", "people/ana/granted-tools", {"tools": ["browser_open"]})
    address = site.page("Her diary")
    wakeful.ask(wakeful.model.on(f"Open {address}", call("browser_open", url=address)), user="ana")
    assert "Her diary" in use("browser_read")
    wakeful.api("DELETE", "people/ana")
    assert "no page is open" in use("browser_read")


def test_a_long_field_is_shown_whole_and_exact(visit):
    assert f'field: note = "a  \\"b\\"\\n{"c" * 1500}"]' in visit(
        f'<textarea name=note>a  "b"\n{"c" * 1500}</textarea>'
    )


def test_a_number_from_an_earlier_page_hits_nothing(visit, click):
    earlier = visit("<button>Look</button>")
    visit("<button>Pay</button>")
    assert "is not on the page now" in click(earlier, "button")


def test_a_long_page_comes_in_parts(wakeful, visit):
    first = visit("".join(f"<p>line {number} of the text" for number in range(500)), status=410)
    second = wakeful.use("browser_read", start=int(re.search(r"start=(\d+)", first)[1]))
    assert "HTTP 410" in first
    assert "start=" not in second
    assert re.findall(r"line (\d+) of the text", first + second) == [str(number) for number in range(500)]
    assert "text ends at" in wakeful.use("browser_read", start=10**6)


def test_the_model_sees_a_screenshot(wakeful, visit):
    visit("<body bgcolor=red>")
    wakeful.ask(wakeful.model.on(unique("look"), call("browser_screenshot")))
    *_, result, picture = wakeful.model.requests[-1].body["messages"]
    assert re.search(r"\[image/jpeg \w+\]", result["content"])
    assert "data:image/jpeg;base64," in str(picture)


def test_a_screenshot_is_of_the_window_or_a_bounded_page(direct, site):
    use = direct.use
    use("open", site.page("<body bgcolor=red><div style=height:50000px>"))
    window, whole = (Image.open(io.BytesIO(use("screenshot", full).data)) for full in (False, True))
    assert (window.size, whole.size) == ((1280, 800), (1280, 6000))
    assert whole.getpixel((600, 5900)) == pytest.approx((255, 0, 0), abs=5)


def test_each_conversation_has_its_own_tabs_and_cookies(wakeful, site, visit, user):
    visit("Mine", Set_Cookie="who=owner")
    text = wakeful.model.on(unique("in the group"), call("browser_open", url=f"{site.url}/echo"))
    source = f"""
        @plugin.task
        async def speak():
            note(await plugin.ask({text!r}, sender=Sender(group="family")))
    """
    wakeful.add_plugin("family", source)
    wakeful.await_notes("family")
    assert "cookie: None" in wakeful.model.requests[-1].body["messages"][-1]["content"]
    assert "Mine" in wakeful.use("browser_read")
    assert "cookie: who=owner" in wakeful.use("browser_open", url=f"{site.url}/echo")
    assert "cookie" not in wakeful.results_of(call("browser_open", url=f"{site.url}/echo"), user=user)[0]
    owners, groups = chromiums_under(*wakeful.plugin_processes())
    assert len({re.search(r"--user-data-dir=(\S+)", line_of(each))[1] for each in (owners, groups)}) == 2
    groups.kill()
    assert "cookie: who=owner" in wakeful.use("browser_read")


def test_an_idle_conversations_chromium_ends_and_leaves_no_files(direct, site, monkeypatch):
    kept, use = direct.use, direct.agent()
    kept("open", site.page("Kept"))
    use("open", site.page("Before"))
    chromium = chromiums_under(psutil.Process())[-1]
    folders = [Path(chromium.cwd()), Path(re.search(r"--user-data-dir=(\S+)", line_of(chromium))[1])]
    with monkeypatch.context() as patch:
        patch.setattr("wakeful_plugins.browser.pool._IDLE_S", 0.05)
        use("read")
    until(lambda: direct.loop.run(asyncio.sleep(0.05)) or not any(map(Path.exists, folders)), "its files to go")
    assert not is_alive(chromium)
    with pytest.raises(ToolError, match="no page is open"):
        use("read")
    assert "Kept" in kept("read")


@pytest.mark.parametrize("may_nest", [True, False])
def test_chromiums_sandbox_is_on_where_the_system_allows_it(tmp_path, model, site, may_nest):
    """Wakeful runs in a user namespace, in which it is not root."""
    unshare = need_program("unshare", "apt install util-linux")
    if subprocess.run([unshare, "--map-root-user", "true"], check=False).returncode:
        pytest.skip("this system allows no user namespaces")
    limit = f"echo {100 if may_nest else 1} > /proc/sys/user/max_user_namespaces"  # of the outer namespace alone
    inner = f'{limit} && exec {unshare} --map-user=1000 --map-group=1000 {COMMAND} "$@"'
    (command := tmp_path / "as-a-user").write_text(
        f"#!/bin/sh\nexec {unshare} --map-root-user sh -c '{inner}' sh \"$@\""
    )
    command.chmod(0o700)
    with closing(Wakeful(tmp_path, model, command, **SETTINGS)) as wakeful:
        wakeful.start().configure("browser", allow_private=[site.host])
        assert "Hello" in wakeful.use("browser_open", url=site.page("Hello"))
        chromium = chromium_of(wakeful)
        renderer = next(each for each in chromium.children(recursive=True) if "--type=renderer" in line_of(each))
        networks = {Path(f"/proc/{each.pid}/ns/net").readlink() for each in (chromium, renderer)}
        assert (len(networks) == 2) == may_nest
        assert ("without its own sandbox, because this system" in wakeful.log_of("browser")) != may_nest


def test_a_chromium_that_ignores_its_flags_is_still_confined(tmp_path, site, forbidden):
    """A script stands in for it. `site` has the port that the proxy would."""
    if landlock_abi() < 10:
        pytest.skip("this Linux's Landlock does not know UDP")
    (home := tmp_path / "home").mkdir()
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        attempts = {
            f"socket.create_connection(('127.0.0.1', {site.port}))": True,
            "open('own', 'w')": True,
            f"socket.create_connection(('127.0.0.1', {forbidden.port}))": False,
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})": False,
            "open('../beside', 'w')": False,
            "os.kill(os.getppid(), 0)": False,
        }
        for attempt, is_allowed in attempts.items():
            program = [sys.executable, "-ISc", f"import os, socket; {attempt}"]
            line = [sys.executable, "-IS", confine.__file__, home, str(site.port), *program]
            said = subprocess.run(line, capture_output=True, text=True, check=False).stderr
            assert not said if is_allowed else "PermissionError" in said, attempt


def test_agents_are_apart_and_the_least_recent_makes_room(direct, site, monkeypatch):
    monkeypatch.setattr("wakeful_plugins.browser.pool._SESSION_LIMIT", 1)
    first, second = direct.agent(), direct.use
    first("open", site.page("First", Set_Cookie="who=first"))
    chromium = chromiums_under(psutil.Process())[-1]
    assert "cookie: None" in second("open", f"{site.url}/echo")
    with pytest.raises(ToolError, match="no page is open"):
        first("read")
    until(lambda: not is_alive(chromium), "its Chromium to end")


def test_only_http_urls_are_opened(wakeful, site, visit, click):
    (file := wakeful.data_of("browser") / "private.txt").write_text("contents")
    for url in (file.as_uri(), f"view-source:{site.url}", "javascript:1", "data:,a", "about:blank", site.host, ""):
        assert "http:// or https://" in wakeful.use("browser_open", url=url)
    assert "contents" not in click(visit(f"<a href={file.as_uri()}>File</a>"), "link")
    assert "cannot be opened" in visit("", status=302, Location=file.as_uri())


def test_a_private_address_is_refused_however_it_is_reached(wakeful, visit, click, forbidden):
    for url in (f"https://{forbidden.host}", f"http://2130706433:{forbidden.port}"):
        assert REFUSAL in wakeful.use("browser_open", url=url)
    assert "private address" in wakeful.use("browser_open", url=f"http://[::ffff:127.0.0.1]:{forbidden.port}")
    assert REFUSAL in visit("", status=302, Location=forbidden.url)
    assert REFUSAL in click(visit(f"<a href={forbidden.url}>Away</a>"), "link")


def test_what_a_page_loads_is_checked_too(wakeful, site, visit, forbidden):
    worker = site.page(f"fetch('{forbidden.url}').catch(postMessage.bind(self, 0, []))", Content_Type="text/javascript")
    page = visit(f"""<body><script src={forbidden.url}></script><iframe src={forbidden.url}></iframe><script>
        const say = (text) => document.body.append(text + ";");
        Object.assign(new Image(), {{onerror: () => say("no image"), src: "{forbidden.url}/image"}});
        fetch("{forbidden.url}", {{mode: "no-cors"}}).catch(() => say("no fetch"));
        new Worker("{worker}").onmessage = () => say("no worker");
        new WebSocket("ws://{forbidden.host}/socket").onerror = () => say("no socket");
        new WebSocket("ws://{site.host}/socket").onmessage = (message) => say(message.data);</script>""")
    assert f"Not loaded: {REFUSAL}" in page
    signs = ("no image", "no fetch", "no worker", "no socket", "hello")
    until(lambda: all(map(wakeful.use("browser_read").__contains__, signs)), "every attempt to end")


def test_a_certificate_that_nobody_vouches_for_is_refused(wakeful, site):
    assert "ERR_CERT_AUTHORITY_INVALID" in wakeful.use("browser_open", url=f"https://{site.host}/echo")


def test_webrtc_sends_no_udp(wakeful, visit):
    with socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.1", 0))
        stun.setblocking(False)
        visit(f"""<body><script>
            const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:127.0.0.1:{stun.getsockname()[1]}"}}]}});
            peer.onicecandidate = (event) => document.body.append(event.candidate ? "candidate" : "gathered");
            peer.createDataChannel("");
            peer.setLocalDescription();</script>""")
        until(lambda: "gathered" in wakeful.use("browser_read"), "the gathering to end")
        assert "candidate" not in wakeful.use("browser_read")
        for process in chromium_of(wakeful).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                assert 5353 not in [each.laddr.port for each in process.net_connections("udp")]  # multicast DNS
        with pytest.raises(BlockingIOError):
            stun.recv(1)


def test_the_proxy_connects_to_the_address_that_was_checked(direct, site):
    """Only the guard's resolver knows this name."""
    assert "cookie" in direct.use("open", f"http://site.test:{site.port}/echo")


def test_the_proxy_for_chromiums_own_traffic_refuses_everything(forbidden):
    async def exchange(request):
        await (proxy := Proxy(None)).start()
        reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
        writer.write(request)
        answer = await reader.read()
        writer.close()
        proxy.close()
        return answer

    assert asyncio.run(exchange(b"\5\1\0" + b"\5\1\0\1\x7f\0\0\1" + forbidden.port.to_bytes(2)))[:4] == b"\5\0\5\2"
    assert asyncio.run(exchange(b"GET / HTTP/1.1\r\n\r\n")) == b""


def test_dialogs_are_answered(visit, click):
    page = visit("""<script>alert("Welcome"); onbeforeunload = (event) => event.preventDefault()</script>
        <button onclick="out.innerText = confirm('Delete?') ? 'deleted' : 'kept'">Delete</button><p id=out>""")
    assert "A dialog said 'Welcome', and was answered OK" in page
    assert re.search(r"'Delete\?', and was answered Cancel.*kept", click(page, "button"), re.DOTALL)
    assert "deleted" in click(page, "button", confirm=True)
    assert "Left" in visit("Left")


def test_a_new_tab_is_followed_only_after_a_click(wakeful, site, visit, click):
    popup = site.page("<button onclick=window.close()>Done</button>")
    page = visit(f"""<button onclick="window.open('{popup}')">Sign in</button><p id=out>
        <script>const ad = open("/echo");
        setInterval(() => out.innerText = !ad || ad.closed ? "gone" : "", 50)</script>""")
    until(lambda: "gone" in wakeful.use("browser_read"), "the unasked pop-up to be closed")
    tab = click(page, "button: Sign in")
    assert "This is a new tab" in tab
    click(tab, "button: Done")
    until(lambda: "Sign in" in wakeful.use("browser_read"), "the first tab to be back")


def test_downloads_and_uploads_are_refused(wakeful, site, visit, click):
    file = site.page("data", Content_Disposition="attachment; filename=a.bin")
    assert "saves no files" in wakeful.use("browser_open", url=file)
    page = visit(f"<a href={file}>Get</a> <input type=file>")
    told = [click(page, "link"), click(page, "file")]
    until(lambda: told.append(wakeful.use("browser_read")) or "download was refused" in str(told), "the note")
    assert "cannot upload" in str(told)


def test_a_server_that_never_answers_is_given_up(direct, site, monkeypatch):
    use = direct.use
    page = use("open", site.page("<a href=/hang>Wait</a>"))
    with monkeypatch.context() as patch:
        patch.setattr(session, "_NAVIGATE_S", 2)
        assert re.search("No answer came.*link: Wait", use("click", ref(page, "link")), re.DOTALL)
        with pytest.raises(ToolError, match="did not answer"):
            use("open", f"{site.url}/hang")
    assert "Fine" in use("open", site.page("Fine"))


def test_a_page_in_an_endless_loop_is_closed(direct, site, monkeypatch):
    use = direct.use
    with monkeypatch.context() as patch:
        for wait in ("_LOAD_S", "_READ_S"):
            patch.setattr(session, wait, 0.5)
        with pytest.raises(ToolError, match="stopped responding"):
            use("open", site.page("<script>for (;;);</script>", Set_Cookie="kept=yes"))
    assert "kept=yes" in use("open", f"{site.url}/echo")


def test_a_covered_element_is_not_clicked(direct, site, monkeypatch):
    monkeypatch.setattr(session, "_READY_S", 0.3)
    use = direct.use
    page = use("open", site.page("<button>Buy</button><div style='position:fixed;inset:0'></div>"))
    with pytest.raises(ToolError, match="is covered"):
        use("click", ref(page, "button"))


@pytest.mark.parametrize("victim", ["chromium", "driver"])
def test_chromium_is_started_again_if_it_has_died(wakeful, visit, victim):
    visit("Before")
    chromium = chromium_of(wakeful)
    (chromium if victim == "chromium" else chromium.parent()).kill()
    assert "After" in visit("After")
    assert chromium_of(wakeful) not in (chromium, None)


def test_a_frozen_chromium_is_replaced(direct, site, monkeypatch):
    use = direct.use
    use("open", site.page("Before"))
    [chromium] = (
        each for driver in psutil.Process().children() if "run-driver" in line_of(driver) for each in driver.children()
    )
    chromium.suspend()
    with monkeypatch.context() as patch:
        patch.setattr("wakeful_plugins.browser.process._PING_S", 0.2)
        assert "After" in use("open", site.page("After"))
    until(lambda: not is_alive(chromium), "the frozen one to end")


def test_chromium_does_not_outlive_a_killed_plugin(wakeful, visit):
    visit("Before")
    family = [chromium := chromium_of(wakeful), *chromium.children(recursive=True)]
    chromium.parent().parent().kill()
    until(lambda: not any(map(is_alive, family)), "Chromium to end")
    until(lambda: "no page is open" in wakeful.use("browser_read"), "the plugin to be back")


def test_another_back_end_takes_chromiums_place(wakeful, site, visit):
    visit("Before")
    family = [chromium := chromium_of(wakeful), *chromium.children(recursive=True)]
    wakeful.configure("browser", other_backend=True, program="no-such-program")
    try:
        source = """
            @plugin.backend("browser", "remote")
            class Remote:
                def open(self, conversation, url):
                    return f"{conversation} is at {url}"
        """
        wakeful.add_granted("remote", source, "backends")
        assert f"owner is at {site.url}" in wakeful.use("browser_open", url=site.url)
        until(lambda: not any(map(is_alive, family)), "Chromium to end with its plugin")
    finally:
        wakeful.configure("browser", other_backend=False, program="")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_program_that_fails_is_reported(site):
    direct = Direct("/bin/false", site)
    with direct.loop, pytest.raises(ToolError, match="Chromium did not start"):
        direct.agent()("open", site.url)


def test_it_says_what_it_lacks_and_offers_no_tools(wakeful, site):
    try:
        for values, lack in [
            ({"program": "no-such-program"}, "Chromium: no-such-program"),
            ({"program": "", "allow_private": ["http://a/"]}, "allow_private"),
        ]:
            wakeful.configure("browser", **values)
            described = wakeful.plugins()["browser"]
            assert described["state"] == "unconfigured"
            assert lack in str(described)
            assert "browser_open" not in str(described)
    finally:
        wakeful.configure("browser", program="", allow_private=[site.host])


def test_it_says_that_playwright_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(NotConfiguredError, match="playwright"):
        __import__("wakeful_plugins.browser.plugin")
