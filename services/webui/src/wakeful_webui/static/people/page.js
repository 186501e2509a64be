import { StandingApprovals } from "../approvals/standing.js";
import { useLoad, useRefresh } from "../lib/api.js";
import { Card, html, Notice, Page } from "../lib/ui.js";
import { Strangers } from "./pairing.js";
import { Groups } from "./groups.js";
import { Members } from "./members.js";
import { t } from "./words.js";

const REFRESH_MS = 3000; // a stranger's message makes no event

const GuestsRights = () => html`
  <${Card} title=${t("rights")}>
    <dl class="terms fine">
      ${["chat", "memory", "tools", "never"].map((topic) => html`<dt>${t(topic)}</dt><dd>${t(`${topic}Right`)}</dd>`)}
    </dl>
  <//>
`;

export default function People({ me }) {
  const people = useLoad("people");
  const jobs = useLoad("jobs");
  const reload = () => Promise.all([people.reload(), jobs.reload()]);
  useRefresh(reload, REFRESH_MS);
  return html`
    <${Page} title=${t("title")} lead=${t("lead")}>
      <${Notice} tone="bad">${people.error ?? jobs.error}<//>
      ${people.data &&
      html`
        <${Strangers} ...${people.data} onChange=${people.reload} />
        <${Members} people=${people.data.people} tools=${{ usual: people.data.guest_tools, others: people.data.other_tools }}
          jobs=${jobs.data?.jobs ?? []} onChange=${reload} />
        <${Groups} />
        <div class="halves">
          <${StandingApprovals} me=${me} />
          <${GuestsRights} />
        </div>
      `}
    <//>
  `;
}
