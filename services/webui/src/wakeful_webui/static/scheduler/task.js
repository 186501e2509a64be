import { formatTime } from "../lib/i18n.js";
import { Badge, html } from "../lib/ui.js";
import { t } from "./words.js";

const LEVEL_TONES = [undefined, "accent", "warn", "bad", "bad"];

/** The name of the conversation that a task is in. */
export function conversationOf({ user, group, topic, aside }, resident) {
  const doer = resident ? t("resident", { name: resident }) : aside && t("aside");
  return [group ? t("group", { name: group }) : (user ?? t("owner")), topic, doer].filter(Boolean).join(" · ");
}

export const Task = ({ task, children }) => html`
  <div class="task">
    <p class="task-text" title=${task.text}>${task.text}</p>
    <div class="row muted fine">
      <${Badge} tone=${LEVEL_TONES[task.level]}>${t("level", task)}<//>
      <span>${[task.group && (task.user ?? t("owner")), task.at && formatTime(task.at)].filter(Boolean).join(" · ")}</span>
      ${task.tool && html`<code>${task.tool}</code>`}
      ${children && html`<span class="pushed">${children}</span>`}
    </div>
  </div>
`;
