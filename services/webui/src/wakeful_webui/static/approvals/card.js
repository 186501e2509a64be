/** The questions that wait for an answer. The buttons come last, so that nobody reaches them without passing the rest. */

import { api, useAction } from "../lib/api.js";
import { formatTime } from "../lib/i18n.js";
import { oneTap, useSettled } from "../lib/taps.js";
import { Badge, Button, html, Notice, useState } from "../lib/ui.js";
import { Verbatim } from "../lib/verbatim.js";
import { coverageOf } from "./coverage.js";
import { Values } from "./values.js";
import { titleOf } from "./vocabulary.js";
import { t } from "./words.js";

const mixesAlphabets = (text) => /\p{sc=Latin}/u.test(text) && /[\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Armenian}]/u.test(text);

const Destination = ({ place }) => html`
  <li>
    <strong><${Verbatim} text=${place} /></strong>
    ${mixesAlphabets(place) && html`<p class="field-error">${t("lookAlike")}</p>`}
  </li>
`;

const Source = ({ kind, name }) => html`<li>${t(`source_${kind}`)} ${name && html`<strong><${Verbatim} text=${name} /></strong>`}</li>`;

function Facts({ approval, me }) {
  const { user, effect, cause, reason, destinations, sources } = approval;
  const isOwnCause = ["effect", "stranger"].includes(cause);
  const causes = [isOwnCause && t(`cause_${cause}`), reason, sources.length > 0 && t("cause_outside")];
  const fact = (name, value) => html`<dt>${t(name)}</dt><dd>${value}</dd>`;
  const list = (items) => html`<ul class="bare">${items}</ul>`;
  return html`
    <dl class="terms">
      ${destinations.length > 0 &&
      fact(effect === "sends" ? "to" : "where", list(destinations.map((place) => html`<${Destination} place=${place} />`)))}
      ${fact("why", causes.filter(Boolean).map((text) => html`<p><${Verbatim} text=${text} /></p>`))}
      ${sources.length > 0 && fact("hasRead", list(sources.map((source) => html`<${Source} ...${source} />`)))}
      ${fact("askedBy", user === me.user ? t("you") : html`<${Verbatim} text=${user} />`)}
    </dl>
  `;
}

function Choices({ approval, isSettled, onAnswered }) {
  const { id, task, always, others } = approval;
  const [isGiven, setGiven] = useState(false); // the card stays until the list has been loaded again
  const answer = useAction((answer) => api("POST", `approvals/${id}`, { answer }).then(() => setGiven(true)).finally(onAnswered));
  const choice = (name, kind, ...notes) => html`
    <${Button} kind=${kind} busy=${answer.busy} disabled=${isGiven || !isSettled} aria-label=${t(name)}
      aria-describedby=${notes.length ? `${name}-${id}` : undefined} onClick=${oneTap(() => answer.run(name))}>
      ${t(name)}${notes.length > 0 && html`<small id="${name}-${id}"><${Verbatim} text=${notes.join(" ").trim()} /></small>`}
    <//>
  `;
  return html`
    <${Notice} tone="bad">${answer.error?.status === 404 ? t("gone") : answer.error?.message}<//>
    <div class="answers">
      ${choice("once", "primary")}
      ${task && choice("task", null, coverageOf(task), others.length ? t("withOthers", { count: others.length }) : "")}
      ${always && choice("always", null, coverageOf(always))}
      ${choice("deny", "danger")}
    </div>
  `;
}

function Approval({ approval, me, ...rest }) {
  const { tool, effect, others } = approval;
  return html`
    <section class="card approval" aria-label=${titleOf(approval)}>
      <header>
        <${Badge} tone="warn">${t("needsAnswer")}<//>
        <h2><${Verbatim} text=${titleOf(approval)} /></h2>
        <p class="muted fine">${t(`effect_${effect}`)} <code>${tool}</code></p>
      </header>
      <${Facts} approval=${approval} me=${me} />
      <${Values} values=${approval.arguments} />
      ${others.length > 0 && html`<h3>${t("others", { count: others.length })}</h3>`}
      ${others.map((values) => html`<${Values} values=${values} />`)}
      <p class="onward">${t("onward")}</p>
      <${Choices} approval=${approval} ...${rest} />
      <small class="muted">${t("expires", { time: formatTime(approval.expires_at) })}</small>
    </section>
  `;
}

/** The owner is also told of a question that waits for a guest, and may answer in their place. */
export function Approvals({ approvals, me, onAnswered }) {
  const isSettled = useSettled(approvals.map((approval) => approval.id).join());
  return approvals.map((approval) => {
    const card = html`<${Approval} key=${approval.id} approval=${approval} me=${me} isSettled=${isSettled} onAnswered=${onAnswered} />`;
    if (approval.approver === me.user) return card;
    return html`
      <details key=${approval.id} class="anothers">
        <summary><${Verbatim} text=${t("waitsFor", { user: approval.approver, title: titleOf(approval) })} /></summary>
        ${card}
      </details>
    `;
  });
}
