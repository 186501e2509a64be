/** The conversation on screen, above the box to write in. */

import { Approvals } from "../approvals/card.js";
import { api, useAction, useEvents, useLoad } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Empty, html, Notice, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../lib/ui.js";
import { Composer } from "./composer.js";
import { Conversation, isOpen } from "./conversation.js";
import { EarlierMark, interleaved, useEarlier } from "./earlier.js";
import { Exchange } from "./exchange.js";

const REDRAW_MS = 40; // a fast model sends deltas more often than its Markdown is worth parsing
const NEAR_END_PX = 60;
const PEEK_PX = 160; // of what was added above, so that the reader sees that it came

const t = words({
  conversation: ["Conversation", "对话"],
  hello: ["What can I do for you?", "有什么可以帮你？"],
  hint: ["Ask a question, hand over a task, or drop a file here.", "提个问题、交代一项任务，或把文件拖到这里。"],
});

function useConversation(user) {
  const [, redraw] = useState();
  const conversation = useMemo(() => {
    let timer = null;
    return new Conversation(user, () => (timer ??= setTimeout(() => redraw({ timer: (timer = null) }), REDRAW_MS)));
  }, [user]);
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

export function Room({ me }) {
  const conversation = useConversation(me.user);
  const [scroller, isFollowing] = useFollowing();
  const earlier = useEarlier(useKeptPlace(scroller));
  const stop = useAction((id) => api("POST", "stop", { id }));
  const { approvals } = conversation;
  const entries = interleaved(earlier.entries, [...conversation.entries.values()]);
  const open = entries.filter((entry) => isOpen(entry) && entry.status !== "sending");
  const foremost = open.find((entry) => entry.status === "running") ?? open[0];

  function send(text, options) {
    isFollowing.current = true;
    return conversation.send(text, options);
  }
  const exchange = (entry) => html`
    <${Exchange} key=${entry.isFromMemory ? `${entry.id} ${entry.at}` : entry.id} entry=${entry} onStop=${stop.run}
      isOwner=${me.user === null} needsApproval=${approvals.some((approval) => approval.message_id === entry.id)} />
  `;
  return html`
    <div class="room">
      <h1 class="unseen">${t("conversation")}</h1>
      <div class="scroller" ref=${scroller}>
        <div class="log" role="log" aria-label=${t("conversation")}>
          ${earlier.state && html`<${EarlierMark} ...${earlier} />`}
          ${conversation.isLoaded && entries.length + approvals.length === 0 &&
          html`<${Empty} title=${t("hello")}>${t("hint")}<//>`}
          ${entries.map(exchange)}
          <${Approvals} approvals=${approvals} me=${me} onAnswered=${() => conversation.catchUp()} />
        </div>
      </div>
      <footer>
        <${ServiceProblems} />
        <${Notice} tone="bad">${conversation.problem ?? stop.error?.message}<//>
        <${Composer} me=${me} isWorking=${open.length > 0} onSend=${send} onStop=${() => stop.run(foremost.id)} />
      </footer>
    </div>
  `;
}
