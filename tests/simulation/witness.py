"""Sees all that the kernel does to the outside, and holds it to its promises."""

import json
import re
from collections import Counter, defaultdict
from contextlib import contextmanager

from tests.simulation.plan import TOOLS
from wakeful_common.messages import audience_of
from wakeful_common.scopes import audience_in, with_topic
from wakeful_kernel.agents.runner import STEERED, WHILE_BUSY
from wakeful_kernel.state.exchange import UNHEARD_INPUT
from wakeful_sdk import Sender

MARK = re.compile(r"<(m\d+) ([^>]+)>")
CALL = re.compile(r"(m\d+)/(?:main|triage|resident)/")  # in its arguments
RESULT = re.compile(r"done for <(m\d+) ")


class Witness:
    def __init__(self, sayings, parallel):
        self._sayings, self._parallel = sayings, parallel
        self.broken = []
        self.met = Counter()  # what the runs have exercised
        self.accepted = set()
        self.approved = set()  # what the answers so far cover
        self._keys, self._outcomes, self._first_requests = {}, {}, {}
        self._once, self._busy = set(), defaultdict(set)
        self._histories, self._deliveries = [], {}
        self._last_delivered, self._steers = {}, {}
        self.inputs, self._statuses = {}, {}  # also of jobs and reports
        self._asking, self._tools, self._deferred = [], [], set()
        self._waiting, self._passed = Counter(), defaultdict(Counter)

    def require(self, condition, promise):
        """Noted rather than raised, since the kernel would take an exception for a failed tool or model."""
        if not condition:
            self.broken.append(promise)

    def once(self, what):
        self.require(what not in self._once, f"happened twice: {what}")
        self._once.add(what)

    def kernel_started(self):
        self._histories.clear()  # a dead kernel may have shown an exchange that never landed

    def store_changed(self, table, key, value):
        if table == "inputs" and value:
            item = self.inputs[json.loads(value)["id"]] = json.loads(value)
            if item["id"].startswith("report:"):
                self.require(self._keys.setdefault(item["id"], key) == key, f"reported twice: {item['id']}")
        if table == "steps" and value and json.loads(value)["type"] == "deferred":
            self._deferred |= {each for each, place in self._keys.items() if key.startswith(place)} & {*self._sayings}
        if table == "outcomes" and value:
            self._statuses[key] = json.loads(value)["state"]["status"]
        if table == "inputs" and value and json.loads(value)["id"] in self._sayings:
            self._keys[json.loads(value)["id"]] = key
            self._steers[json.loads(value)["id"]] = json.loads(value).get("steers")
        if table == "outcomes" and value is None:
            self.require(False, f"a final status was dropped: {key}")
        elif table == "outcomes" and key in self._sayings:
            state = json.loads(value)["state"] | {"delivery": None}
            self.require(self._outcomes.setdefault(key, state) == state, f"two final statuses: {key}")

    @contextmanager
    def waiting_for_slot(self, user):
        self._waiting[user] += 1
        try:
            yield
        finally:
            self._waiting[user] -= 1
            self._passed.pop(user, None)

    @contextmanager
    def in_slot(self, user):
        """Two rounds can pass, in each of which a person starts an interrupt and an ordinary request."""
        for other in set(+self._waiting) - {user, *self._asking}:
            self._passed[other][user] += 1
            self.met["waited for the model"] += 1
            self.require(self._passed[other][user] <= 4, f"starved: {other} by {user}")
        self._asking.append(user)
        self.met["side by side"] += len(self._asking) > 1
        self.require(len(self._asking) <= self._parallel, "too many model requests at once")
        try:
            yield
        finally:
            self._asking.remove(user)

    @contextmanager
    def in_tool(self, name, message_id):
        conversation = self._sayings[message_id].conversation
        for other, where in self._tools:
            is_alone = other != "alone" and (name != "alone" or where == conversation)
            self.require(is_alone, f"an exclusive tool had company: {name} of {message_id}, and {other}")
        self._tools.append((name, conversation))
        try:
            yield
        finally:
            self._tools.remove((name, conversation))

    def job_asked(self, parent):
        self.met["job"] += 1
        self.require(self._statuses.get(parent) != "stopped", f"a job outlived its stopped parent {parent}")

    @contextmanager
    def floor(self, agent, message_id):
        agent = (agent, self._sayings[message_id].conversation)
        self.require(self._busy[agent] <= {message_id}, f"two tasks at once: {message_id} and {self._busy[agent]}")
        self._busy[agent].add(message_id)
        try:
            yield
        finally:
            self._busy[agent].discard(message_id)

    def model_asked(self, message_id, request, history, agent):
        saying = self._sayings[message_id]
        audiences = {audience for _, audience in MARK.findall(repr(request))}
        self.require(audiences == {saying.audience}, f"text crossed conversations: {message_id} saw {audiences}")
        for other in {*CALL.findall(repr(request)), *RESULT.findall(repr(request))}:
            self.require(self._sayings[other].sender == saying.sender, f"{message_id} saw the tools of {other}")
        for tool in request.tools:
            self.require(tool.name not in TOOLS or self._may_use(saying, tool.name), f"rights: offered {tool.name}")
        if agent == "main":
            self._first_requests.setdefault(message_id, None)
        if agent == "triage":
            self._check_triage(saying)
        if agent != "resident":
            self._histories.append((saying.conversation, saying.sender, [message.text for message in history]))

    def tool_started(self, name, call, context):
        saying = self._sayings[context.message_id]
        self.once(f"tool {call}")
        self.require(context.sender == saying.sender, f"rights: {call} ran as {context.sender}")
        self.require(self._may_use(saying, name), f"rights: {name} ran for {context.message_id}")
        self.require("triage" not in call or name in ("look", "page", "jot"), f"rights: triage ran {name}")

    def answered(self, approval, answer):
        arguments, is_exposed = approval.arguments, bool(approval.sources)
        to = arguments.get("to") if approval.tool == "tell" else None
        self.met[f"answer {answer}"] += 1
        if answer != "deny":
            self.approved.add(arguments.get("call"))
        if answer == "task":
            self.approved |= {other["call"] for other in approval.others if "call" in other}
        if answer == "task" or (answer == "always" and to):
            holder = approval.message_id if answer == "task" else approval.user
            self.approved |= {(holder, approval.tool, to, False), (holder, approval.tool, to, is_exposed)}

    def gate_passed(self, name, arguments, context):
        """Judged by what the model really had in its request, and not by what the kernel has noted."""
        is_exposed, to = bool(arguments["seen"]), arguments["to"] if name == "tell" else None
        needs_answer = name == "risky" or to == "stranger" or (is_exposed and name not in ("look", "page", "tell"))
        covers = {
            arguments["call"],
            *((each, name, to, is_exposed) for each in (context.message_id, context.sender.user)),
        }
        self.met["exposed call"] += is_exposed and needs_answer
        self.require(not needs_answer or covers & self.approved, f"trust: {arguments['call']} ran without an answer")

    def delivered(self, delivery):
        self.require(self._deliveries.setdefault(delivery.key, delivery) == delivery, "one key, two deliveries")
        recipient = (delivery.to.channel, delivery.to.group or delivery.to.account, delivery.topic)
        self.require(delivery.key >= self._last_delivered.get(recipient, ""), f"delivered out of order: {delivery}")
        self._last_delivered[recipient] = delivery.key

    def conclude(self, tables):
        self.require(self.accepted == set(self._sayings) == set(self._outcomes), "an input has no final status")
        self.require(not any(tables[name] for name in ("inputs", "steps", "outbox")), "work is left in the journal")
        self.met.update(state["status"] for state in self._outcomes.values())
        stored = repr([rows for name, rows in tables.items() if name.startswith("context:")])
        hosts_kept = {each for each, state in self._outcomes.items() if state["status"] == "done"}
        for steer, host in self._steers.items():
            is_owed = self._outcomes[steer]["reply"] == STEERED and host in hosts_kept and not self._is_at_desk(host)
            self.require(not is_owed or f"<{steer} " in stored, f"a steer was lost: {steer}")
        self._check_reports()
        for conversation in {saying.conversation for saying in self._sayings.values()}:
            self._check_order(conversation)
        self._check_conversations(tables)
        self._check_transcript(tables)
        for message_id, state in self._outcomes.items():
            self.require("hit a bug" not in str(state), f"the kernel hit a bug: {message_id}")
            self.require("cannot be reached" not in str(state), f"an outage was not waited out: {message_id}")
            sent = [each for each in self._deliveries.values() if each.message_id == message_id]
            replies = [(each.to, each.text) for each in sent if each.kind == "reply"]
            origin, text = self._sayings[message_id].submission.origin, state["reply"] or state["error"] or "Stopped."
            text += f"\n\n{WHILE_BUSY}" * state["while_busy"]
            self.require(replies == ([(origin, text)] if origin else []), f"reply not delivered once: {message_id}")
            self.require(sum(each.text.startswith("Busy") for each in sent) <= 1, f"told busy twice: {message_id}")

    def _is_at_desk(self, message_id):
        origin = self._sayings[message_id].submission.origin
        return bool(origin) and origin.channel == "desk"

    def _may_use(self, saying, tool):
        return (saying.sender.is_owner or TOOLS[tool].get("guests")) and (not saying.is_narrowed or tool == "look")

    def _check_reports(self):
        for job in [each for each in self.inputs.values() if "parent" in each and each["id"] in self._statuses]:
            report, parent = self.inputs.get(f"report:{job['id']}"), self.inputs[job["parent"]["id"]]
            self.require(bool(report) == (self._statuses[job["id"]] != "stopped"), f"not reported once: {job['id']}")
            if report:
                self.met["report"] += 1
                self.require(report["id"] in self._statuses, f"a report has no final status: {report['id']}")
                for field in ("sender", "topic", "origin"):
                    self.require(report.get(field) == parent.get(field), f"a report has another {field}")

    def _check_transcript(self, tables):
        """Jobs are nobody's messages, but their reports are."""
        found = defaultdict(list)
        for name, rows in tables.items():
            for row in rows.values() if name.startswith("transcript:") else ():
                entry, conversation = json.loads(row)["whole"], name.removeprefix("transcript:")
                found[entry["id"]].append((conversation, entry["status"]))
                audiences = {audience for _, audience in MARK.findall(row.decode())}
                self.require(audiences <= {audience_in(conversation)}, f"text crossed transcripts: {entry['id']}")
        for message_id, status in self._statuses.items():
            if saying := self._sayings.get(message_id):
                places = [saying.conversation]
            elif item := self.inputs.get(message_id):
                conversation = with_topic(audience_of(Sender(**item["sender"])), item.get("topic"))
                places = [] if "parent" in item else [conversation]
            else:  # a command
                places = [conversation for conversation, _ in found[message_id][:1]] or [None]
            expected = [(conversation, status) for conversation in places]
            self.require(found.pop(message_id, []) == expected, f"not once in its transcript: {message_id}")
        self.require(not found, f"in a transcript, and never accepted: {sorted(found)}")

    def _check_triage(self, saying):
        for other in self._deferred - {*self._first_requests, *self._statuses}:
            ahead, own = self._sayings[other], saying.submission
            is_ahead = (-ahead.submission.level, self._keys[other]) < (-own.level, self._keys[own.id])
            is_comparable = ahead.conversation == saying.conversation and not (own.steer or ahead.submission.steer)
            self.require(not (is_comparable and is_ahead), f"triage passed a deferred message: {other}")

    def _check_order(self, conversation):
        sayings = map(self._sayings.get, self._first_requests)
        started = [saying.submission for saying in sayings if saying.conversation == conversation]
        for level in range(4):
            # Steers join another task, and a resident's leftovers come to the main agent late.
            keys = [
                self._keys[each.id]
                for each in started
                if each.level == level and not each.steer and not self._is_at_desk(each.id)
            ]
            self.require(keys == sorted(keys), f"out of order within level {level}")

    def _check_conversations(self, tables):
        def exchanges(audience):
            return [json.loads(row) for _, row in sorted(tables[f"context:{audience}"].items())]

        def texts(exchange, reader):
            messages = [exchange.get("stand_ins", {}).get(str(n), each) for n, each in enumerate(exchange["messages"])]
            if not reader.group or exchange["sender"].get("user") == reader.user:
                return [each.get("text", "") for each in messages]
            said = "\n\n".join(each["text"] for each in messages if each["role"] == "user")
            return [UNHEARD_INPUT if exchange.get("is_report") else said, messages[-1]["text"]]

        for audience, reader, shown in self._histories:
            stored = [text for each in exchanges(audience) for text in texts(each, reader)]
            self.require(shown == stored[: len(shown)], f"the context that {audience} was shown is not the one stored")
        for audience in {saying.conversation for saying in self._sayings.values()}:
            for exchange in exchanges(audience):
                self.once(f"exchange {exchange['message_id']}")
