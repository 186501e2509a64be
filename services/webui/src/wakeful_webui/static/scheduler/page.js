import { api, useAction, useEvents, useLoad, useRefresh } from "../lib/api.js";
import { Badge, Button, Card, confirm, Empty, html, Notice, Page, useEffect, useRef } from "../lib/ui.js";
import { Task } from "./task.js";
import { Timeline } from "./timeline.js";
import { t } from "./words.js";

const THROTTLE_MS = 300;
const QUIET_REFRESH_MS = 5000; // a resident's coming and going, and a tool's end, make no event

function useLiveReload(reload) {
  const pending = useRef(null);
  useEvents(({ type }) => {
    if (type === "delta" || type === "closed") return;
    pending.current ??= setTimeout(() => {
      pending.current = null;
      reload();
    }, THROTTLE_MS);
  });
  useRefresh(reload, QUIET_REFRESH_MS);
  useEffect(() => () => clearTimeout(pending.current), []);
}

function Lane({ name, tasks, count = tasks.length, onStop }) {
  const row = (task) => html`
    <li key=${task.id}>
      <${Task} task=${task}><${Button} small onClick=${() => onStop(task)}>${t("stop")}<//><//>
    </li>
  `;
  return html`
    <section class="lane lane-${name}" aria-label=${t(name)}>
      <h3>${t(name)} <span class="muted">${count}</span></h3>
      ${count ? html`<ol class="bare">${tasks.map(row)}</ol>` : html`<p class="muted fine">${t(`no_${name}`)}</p>`}
      ${count > tasks.length && html`<p class="muted fine">${t("more", { count: count - tasks.length })}</p>`}
    </section>
  `;
}

function Agent({ agent, onStop }) {
  const title = agent.resident === null ? t("main") : t("resident", { name: agent.resident });
  const state = agent.running ? html`<${Badge} tone="good">${t("busy")}<//>` : html`<${Badge}>${t("idle")}<//>`;
  const hasWork = agent.running || agent.suspended.length || agent.waiting_count;
  if (agent.resident !== null && !hasWork) return html`<${Card} title=${title} actions=${state} />`;
  return html`
    <${Card} title=${title} actions=${state}>
      <div class="lanes">
        <${Lane} name="running" tasks=${agent.running ? [agent.running] : []} onStop=${onStop} />
        <${Lane} name="suspended" tasks=${agent.suspended} onStop=${onStop} />
        <${Lane} name="waiting" tasks=${agent.waiting} count=${agent.waiting_count} onStop=${onStop} />
      </div>
    <//>
  `;
}

export default function Scheduler() {
  const { data, error, reload } = useLoad("scheduler");
  useLiveReload(reload);
  const stop = useAction(async (task) => {
    if (!(await confirm(t("stopQuestion"), { action: t("stop"), detail: task.text.slice(0, 200) }))) return;
    await api("POST", "stop", { id: task.id });
    await reload();
  });
  return html`
    <${Page} title=${t("title")} lead=${t("lead")}>
      <${Notice} tone="bad">${error ?? stop.error?.message}<//>
      ${data?.agents.map((agent) => html`<${Agent} key=${agent.resident} agent=${agent} onStop=${stop.run} />`)}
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
