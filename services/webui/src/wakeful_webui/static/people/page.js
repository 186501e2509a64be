import { api, useAction, useLoad, useRefresh } from "../lib/api.js";
import { Button, Card, confirm, html, Notice, Page } from "../lib/ui.js";
import { Strangers } from "./pairing.js";
import { Members } from "./members.js";
import { t } from "./words.js";

const REFRESH_MS = 3000; // a stranger's message makes no event

function StandingApprovals({ standing, onChange }) {
  const revoke = useAction(async (approval) => {
    if (!(await confirm(t("askAgainQuestion", approval), { action: t("revoke") }))) return;
    await api("DELETE", `approvals/standing/${encodeURIComponent(approval.id)}`);
    await onChange();
  });
  function row(approval) {
    const { id, user, group, plugin, tool, reason } = approval;
    const about = [user ?? t("owner"), group && t("inGroup", { group }), plugin, reason];
    return html`
      <li class="row" key=${id}>
        <div class="grown"><code>${tool}</code><p class="muted fine">${about.filter(Boolean).join(" · ")}</p></div>
        <${Button} small onClick=${() => revoke.run(approval)}>${t("revoke")}<//>
      </li>
    `;
  }
  return html`
    <${Card} title=${t("standing")}>
      <p class="muted fine">${t(standing.length ? "standingLead" : "noStanding")}</p>
      <${Notice} tone="bad">${revoke.error?.message}<//>
      ${standing.length > 0 && html`<ul class="bare ruled">${standing.map(row)}</ul>`}
    <//>
  `;
}

const GuestsRights = () => html`
  <${Card} title=${t("rights")}>
    <dl class="terms fine">
      ${["chat", "memory", "tools", "never"].map((topic) => html`<dt>${t(topic)}</dt><dd>${t(`${topic}Right`)}</dd>`)}
    </dl>
  <//>
`;

export default function People() {
  const [people, approvals] = [useLoad("people"), useLoad("approvals")];
  useRefresh(() => [people.reload(), approvals.reload()], REFRESH_MS);
  return html`
    <${Page} title=${t("title")} lead=${t("lead")}>
      <${Notice} tone="bad">${people.error ?? approvals.error}<//>
      ${people.data &&
      html`
        <${Strangers} ...${people.data} onChange=${people.reload} />
        <${Members} people=${people.data.people} tools=${people.data.guest_tools} onChange=${people.reload} />
      `}
      ${approvals.data &&
      html`
        <div class="halves">
          <${StandingApprovals} standing=${approvals.data.standing} onChange=${approvals.reload} />
          <${GuestsRights} />
        </div>
      `}
    <//>
  `;
}
