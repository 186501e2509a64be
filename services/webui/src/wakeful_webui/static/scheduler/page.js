import { api, useAction, useEvents, useLoad, useRefresh, useThrottled } from "../lib/api.js";
import { Badge, Button, Card, confirm, Empty, html, Notice, Page } from "../lib/ui.js";
import { conversationOf, Task } from "./task.js";
import { Timeline } from "./timeline.js";
import { t } from "./words.js";

const QUIET_REFRESH_MS = 5000; // a resident's coming and going, and a tool's end, make no event

function Lane({ name, tasks, count = tasks.length, onStop }) {
  const row = (task) => html`
    <li key=${task.id}>
      <${Task} task=${task}><${Button} small onClick=${() => onStop(task)}>${t("stop")}<//><//>
    </li>
  `;
  return count > 0 && html`
    <section class="lane lane-${name}" aria-label=${t(name)}>
      <h3>${t(name)} <span class="muted">${count}</span></h3>
      <ol class="bare">${tasks.map(row)}</ol>
      ${count > tasks.length && html`<p class="muted fine">${t("more", { count: count - tasks.length })}</p>`}
    </section>
  `;
}

/** A busy conversation, or else an agent that has none. */
function Conversation({ resident, running, suspended, waiting, waiting_count, onStop }) {
  const task = running ?? suspended[0] ?? waiting[0];
  const agent = resident && t("resident", { name: resident });
  if (!task) return html`<${Card} title=${agent ?? t("main")} actions=${html`<${Badge}>${t("idle")}<//>`} />`;
  const state = html`<${Badge} tone=${running ? "good" : "warn"}>${t(running ? "busy" : "paused")}<//>`;
  return html`
    <${Card} title=${conversationOf(task, resident)} actions=${state}>
      <${Lane} name="running" tasks=${running ? [running] : []} onStop=${onStop} />
      <${Lane} name="suspended" tasks=${suspended} onStop=${onStop} />
      <${Lane} name="waiting" tasks=${waiting} count=${waiting_count} onStop=${onStop} />
    <//>
  `;
}

export default function Scheduler() {
  const { data, error, reload } = useLoad("scheduler");
  const reloadSoon = useThrottled(reload);
  useEvents(({ type }) => ["delta", "closed"].includes(type) || reloadSoon());
  useRefresh(reload, QUIET_REFRESH_MS);
  const stop = useAction(async (task) => {
    if (!(await confirm(t("stopQuestion"), { action: t("stop"), detail: task.text.slice(0, 200) }))) return;
    await api("POST", "stop", { id: task.id });
    await reload();
  });
  return html`
    <${Page} title=${t("title")} lead=${t("lead")}>
      <${Notice} tone="bad">${error ?? stop.error?.message}<//>
      <div class="conversations">${data?.agents.map((each) => html`<${Conversation} ...${each} onStop=${stop.run} />`)}</div>
      ${data &&
      html`
        <${Card} title=${t("preemptions")}>
          ${data.preemptions.length
            ? html`<${Timeline} preemptions=${data.preemptions} />`
            : html`<${Empty} title=${t("noPreemptions")}>${t("howToPreempt")}<//>`}
        <//>
      `}
    <//>
  `;
}
