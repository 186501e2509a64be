import { locale } from "../lib/i18n.js";
import { html } from "../lib/ui.js";
import { conversationOf, Task } from "./task.js";
import { t } from "./words.js";

const TO_THE_SECOND = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" };

const Preemption = ({ at, resident, victim, by }) => html`
  <li>
    <div class="row muted fine">
      <time dateTime=${at}>${new Date(at).toLocaleString(locale(), TO_THE_SECOND)}</time>
      <strong>${conversationOf(victim, resident)}</strong>
    </div>
    <div class="handover">
      <${Task} task=${victim} />
      <span class="muted fine">${t(by ? "gaveWayTo" : "wasPaused")}</span>
      ${by && html`<${Task} task=${by} />`}
    </div>
  </li>
`;

export const Timeline = ({ preemptions }) => html`
  <ol class="timeline bare">${preemptions.toReversed().map((each) => html`<${Preemption} ...${each} />`)}</ol>
`;
