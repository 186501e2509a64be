/** The conversation on screen, above the box to write in. */

import { Approvals } from "../approvals/card.js";
import { api, useAction, useEvents, useLoad } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Button, Empty, html, Notice, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../lib/ui.js";
import { Composer } from "./composer.js";
import { Conversation, isOpen, wordsOf } from "./conversation.js";
import { Exchange } from "./exchange.js";

const REDRAW_MS = 40; // a fast model sends deltas more often than its Markdown is worth parsing
const NEAR_END_PX = 60;
const PEEK_PX = 160; // of what was added above, so that the reader sees that it came
const CUT_AT_CHARS = 50_000; // the history cuts a longer text

const t = words({
  earlier: ["Show earlier", "显示更早的对话"],
  conversation: ["Conversation", "对话"],
  hello: ["What can I do for you?", "有什么可以帮你？"],
  hint: ["Ask a question, hand over a task, or drop a file here.", "提个问题、交代一项任务，或把文件拖到这里。"],
});

function useConversation(user, topic) {
  const [, redraw] = useState();
  const conversation = useMemo(() => {
    let timer = null;
    return new Conversation(user, topic, () => (timer ??= setTimeout(() => redraw({ timer: (timer = null) }), REDRAW_MS)));
  }, [user, topic]);
  useEvents((event) => conversation.hear(event));
  useEffect(() => {
    conversation.catchUp();
    return () => conversation.close();
  }, [conversation]);
  return conversation;
}

/** Keeps the end in view as the content grows, unless the reader has scrolled up. A question is shown from its start. */
function useFollowing() {
  const scroller = useRef();
  const isFollowing = useRef(true);
  useEffect(() => {
    const element = scroller.current;
    let lastTop = 0;
    let shown = null; // the question whose start was brought into view. From there on its reader scrolls.
    element.addEventListener("scroll", () => {
      if (element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END_PX) isFollowing.current = true;
      else if (element.scrollTop < lastTop) isFollowing.current = false;
      lastTop = element.scrollTop;
    });
    const observer = new ResizeObserver(() => {
      const question = element.querySelector(".log > .approval");
      if (shown && !shown.isConnected) isFollowing.current = true;
      if (!question && isFollowing.current) element.scrollTo(0, element.scrollHeight);
      else if (question && question !== shown) question.scrollIntoView();
      shown = question;
    });
    for (const each of [element, element.firstChild]) observer.observe(each);
    return () => observer.disconnect();
  }, []);
  return [scroller, isFollowing];
}

/** Call what it gives just before content is added above, and the reader stays where they are. */
function useKeptPlace(scroller) {
  const fromEnd = useRef(null);
  useLayoutEffect(() => {
    if (fromEnd.current !== null) scroller.current.scrollTop = scroller.current.scrollHeight - fromEnd.current;
    fromEnd.current = null;
  });
  return () => (fromEnd.current = scroller.current && scroller.current.scrollHeight - scroller.current.scrollTop + PEEK_PX);
}

function ServiceProblems() {
  const status = useLoad("status");
  const problems = status.data?.services.flatMap((service) => service.problem ?? []) ?? [];
  useEvents(({ type, status: outcome }) => (type === "open" || (problems.length && outcome === "done")) && status.reload());
  return html`<${Notice} tone="warn">${problems.join("\n")}<//>`;
}

/** Only the person's own message, as it was sent, and once. A channel's may hold outside text that is not marked. */
function canRetry(entry, entries) {
  if (entry.status !== "failed" || !entry.isListed || entry.channel || !["message", "steer"].includes(entry.kind)) return false;
  const isCut = entry.text.length > CUT_AT_CHARS && entry.text.endsWith("…");
  return !isCut && !entries.some((each) => each.key > entry.key && each.isListed && each.text === entry.text);
}

export function Room({ me, topic }) {
  const conversation = useConversation(me.user, topic);
  const [scroller, isFollowing] = useFollowing();
  const keepPlace = useKeptPlace(scroller);
  const earlier = useAction(() => {
    scroller.current.focus({ preventScroll: true }); // the button may go, and the keyboard would lose its place
    return conversation.loadEarlier(keepPlace);
  });
  const stop = useAction((id) => api("POST", "stop", { id }));
  const { approvals, entries } = conversation;
  const open = entries.filter((entry) => isOpen(entry) && entry.status !== "sending");
  const foremost = open.find((entry) => entry.status === "running") ?? open[0];

  function send(text, options) {
    isFollowing.current = true;
    return conversation.send(text, options);
  }
  function retry(entry) {
    const { text, quoted } = wordsOf(entry);
    send(text, { quoted, resident: entry.resident });
  }
  const exchange = (entry) => html`
    <${Exchange} key=${entry.id} entry=${entry} onStop=${stop.run} onRetry=${canRetry(entry, entries) && (() => retry(entry))}
      isOwner=${me.user === null} needsApproval=${approvals.some((approval) => approval.message_id === entry.id)} />
  `;
  return html`
    <div class="room">
      <div class="scroller" ref=${scroller} tabindex="-1">
        <div class="log" role="log" aria-label=${t("conversation")}>
          ${conversation.earlierKey && html`<${Button} small busy=${earlier.busy} onClick=${earlier.run}>${t("earlier")}<//>`}
          ${conversation.isLoaded && entries.length + approvals.length === 0 &&
          html`<${Empty} title=${t("hello")}>${t("hint")}<//>`}
          ${entries.map(exchange)}
          <${Approvals} approvals=${approvals} me=${me} onAnswered=${() => conversation.catchUp()} />
        </div>
      </div>
      <footer>
        <${ServiceProblems} />
        <${Notice} tone="bad">${conversation.problem ?? stop.error?.message ?? earlier.error?.message}<//>
        <${Composer} me=${me} topic=${topic} isWorking=${open.length > 0} onSend=${send} onStop=${() => stop.run(foremost.id)} />
      </footer>
    </div>
  `;
}
