/** One entry of the transcript: an input, and all that came of it. */

import { formatTime, words } from "../lib/i18n.js";
import { html } from "../lib/ui.js";
import { Answer } from "./answer.js";
import { Attachments, splitOffFiles } from "./attachments.js";
import { isOpen, wordsOf } from "./conversation.js";

const t = words({
  quoted: ["Passed on", "转发的内容"],
  afresh: ["New conversation", "新的对话"],
  steer: ["Steer", "补充"],
  via: ["via {channel}", "来自 {channel}"],
  toResident: ["to {resident}", "发给 {resident}"],
  reminder: ["Reminder", "提醒"],
  told: ["Passed on", "家人留言"],
  prompt: ["Scheduled, or started by a plugin", "定时任务或插件发起"],
  report: ["Report of handed-over work", "转交任务的报告"],
});

function Caption({ entry, label }) {
  const labels = [label, entry.channel && t("via", entry), entry.resident && t("toResident", entry)];
  const time = html`<time datetime=${entry.at}>${formatTime(entry.at)}</time>`;
  return html`<small class="caption">${labels.map((each) => each && `${each} · `)}${time}</small>`;
}

function Said({ entry }) {
  const { text, quoted } = wordsOf(entry);
  const said = splitOffFiles(text);
  return html`
    <${Attachments} files=${said.files} named=${entry.attachments} isStored=${!isOpen(entry)} />
    ${quoted && html`<blockquote class="plain"><small>${t("quoted")}</small>${quoted}</blockquote>`}
    ${said.text && html`<p class="plain">${said.text}</p>`}
  `;
}

/** What no person wrote is folded away, on the agent's side. A reminder's own text says nothing that its reply does not. */
function Input({ entry }) {
  const caption = html`<${Caption} entry=${entry} label=${!["message", "command"].includes(entry.kind) && t(entry.kind)} />`;
  if (["reminder", "told"].includes(entry.kind)) return html`<div class="cause">${caption}</div>`;
  const said = html`<${Said} entry=${entry} />`;
  if (["prompt", "report"].includes(entry.kind)) return html`<details class="cause"><summary>${caption}</summary>${said}</details>`;
  return html`<div class="person">${said}${caption}</div>`;
}

export function Exchange({ entry, ...rest }) {
  if (entry.kind === "command" && entry.status === "done" && /^\s*\/new(?![\w-])/i.test(entry.text)) {
    return html`<div class="divider" role="separator" aria-label=${t("afresh")}><${Caption} entry=${entry} label=${t("afresh")} /></div>`;
  }
  return html`
    <article class="exchange" aria-busy=${isOpen(entry)}>
      <${Input} entry=${entry} />
      <${Answer} entry=${entry} ...${rest} />
    </article>
  `;
}
