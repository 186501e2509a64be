/** One guest's reminders and scheduled tasks. */

import { api, useAction } from "../lib/api.js";
import { Badge, Button, confirm, html, Notice } from "../lib/ui.js";
import { t } from "./words.js";

export function Jobs({ jobs, onChange }) {
  const act = useAction((action) => action().then(onChange));
  const pathOf = (job) => `jobs/${encodeURIComponent(job.id)}`;
  const resume = (job) => act.run(() => api("POST", `${pathOf(job)}/resume`));
  async function remove(job) {
    if (await confirm(t("deleteJobQuestion"), { action: t("deleteJob"), detail: job.text })) {
      act.run(() => api("DELETE", pathOf(job)));
    }
  }
  const isPaused = (job) => job.state === "paused";
  const row = (job) => html`
    <li class="row" key=${job.id}>
      <span>${job.text}</span>
      ${isPaused(job) ? html`<${Badge} tone="warn" title=${job.paused_because}>${t("paused")}<//>` : html`<span class="muted">${job.next}</span>`}
      ${isPaused(job) && html`<${Button} small onClick=${() => resume(job)}>${t("resume")}<//>`}
      <${Button} small kind="quiet" onClick=${() => remove(job)}>${t("deleteJob")}<//>
    </li>
  `;
  return (
    jobs.length > 0 &&
    html`
      <details class="guest-tools fine">
        <summary>${t("jobCount", { all: jobs.length, paused: jobs.filter(isPaused).length })}</summary>
        <ul class="bare">${jobs.map(row)}</ul>
      </details>
      <${Notice} tone="bad">${act.error?.message}<//>
    `
  );
}
