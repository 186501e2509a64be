/** The answers of "always", each with a way to take it back. */

import { api, useAction, useLoad, useRefresh } from "../lib/api.js";
import { oneTap } from "../lib/taps.js";
import { Button, Card, confirm, html, Notice } from "../lib/ui.js";
import { Verbatim } from "../lib/verbatim.js";
import { coverageOf } from "./coverage.js";
import { Values } from "./values.js";
import { titleOf } from "./vocabulary.js";
import { t } from "./words.js";

const REFRESH_MS = 3000; // an answer that is given elsewhere makes no event

export function StandingApprovals({ me }) {
  const { data, error, reload } = useLoad("approvals");
  useRefresh(reload, REFRESH_MS);
  const revoke = useAction(async (approval) => {
    if (!(await confirm(t("askAgain", { title: titleOf(approval) }), { action: t("revoke") }))) return;
    await api("DELETE", `approvals/standing/${encodeURIComponent(approval.id)}`);
    await reload();
  });
  function row(approval) {
    const { id, user, group, tool, reason, covers } = approval;
    const about = [user === me.user ? t("forYou") : t("for", { user }), group && t("inGroup", { group }), tool, reason];
    return html`
      <li class="spaced" key=${id}>
        <div class="row">
          <strong class="grown"><${Verbatim} text=${titleOf(approval)} /></strong>
          <${Button} small onClick=${oneTap(() => revoke.run(approval))}>${t("revoke")}<//>
        </div>
        <p><${Verbatim} text=${coverageOf(covers)} /></p>
        <${Values} values=${covers.arguments} />
        <p class="muted fine"><${Verbatim} text=${about.filter(Boolean).join(" · ")} /></p>
      </li>
    `;
  }
  return html`
    <${Card} title=${t("standing")}>
      ${data && html`<p class="muted fine">${t(data.standing.length ? "standingLead" : "noStanding")}</p>`}
      <${Notice} tone="bad">${error ?? revoke.error?.message}<//>
      ${data?.standing.length > 0 && html`<ul class="bare ruled">${data.standing.map(row)}</ul>`}
    <//>
  `;
}
