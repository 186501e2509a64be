/** A message, the tools that it used, and its reply. */

import { formatTime, words } from "../lib/i18n.js";
import { Icon } from "../lib/icons.js";
import { oneTap } from "../lib/taps.js";
import { Button, classes, html, Notice } from "../lib/ui.js";
import { Attachments, splitOffFiles } from "./attachments.js";
import { Changes } from "./changes.js";
import { isOpen } from "./conversation.js";
import { Markdown } from "./markdown.js";

const WITH_QUOTE = /^<quoted>\n([^]*?)\n<\/quoted>\n.*\n*([^]*)$/; // as the kernel words it for the model

const t = words({
  quoted: ["Passed on", "转发的内容"],
  sending: ["Sending…", "发送中…"],
  queued: ["Queued", "排队中"],
  running: ["Working…", "处理中…"],
  suspended: ["Paused", "已暂停"],
  approval: ["Waiting for approval", "等待批准"],
  stopped: ["Stopped", "已停止"],
  fromMemory: ["From memory", "来自记忆"],
  noReply: ["Memory holds no reply to this.", "记忆中没有这条消息的回复。"],
  cancel: ["Cancel", "取消"],
  arguments: ["Arguments", "参数"],
  result: ["Result", "结果"],
});

const ToolCall = ({ name, arguments: values, result }) => html`
  <details class="tool">
    <summary>
      <${Icon} name="tool" /><code>${name}</code>
      <span>${Object.values(values).filter((value) => typeof value !== "object").join(", ").slice(0, 200)}</span>
    </summary>
    <small>${t("arguments")}</small>
    <pre>${JSON.stringify(values, null, 2)}</pre>
    ${result !== null && html`<small>${t("result")}</small><pre>${result}</pre>`}
  </details>
`;

function Progress({ entry, needsApproval, onStop }) {
  if (entry.status === "stopped") return html`<p class="progress">${t("stopped")}</p>`;
  if (entry.isFromMemory && !entry.reply) return html`<p class="progress">${t("noReply")}</p>`;
  const notice = entry.notice?.includes("/deny ") ? null : entry.notice; // that one gets a card
  if (!isOpen(entry)) return entry.status === "done" && notice ? html`<p class="progress">${notice}</p>` : null;
  return html`
    <p class=${classes("progress", entry.status)}>
      ${needsApproval ? t("approval") : (notice ?? t(entry.status))}
      ${["queued", "suspended"].includes(entry.status) &&
      html`<${Button} kind="quiet" small onClick=${oneTap(() => onStop(entry.id))}>${t("cancel")}<//>`}
    </p>
  `;
}

export function Exchange({ entry, isOwner, needsApproval, onStop }) {
  const [, quoted, own = entry.text] = entry.text.match(WITH_QUOTE) ?? [];
  const said = splitOffFiles(own);
  const answer = splitOffFiles((isOpen(entry) ? entry.preview : entry.reply) ?? "");
  return html`
    <article class="exchange" aria-busy=${isOpen(entry)}>
      <div class="person">
        <${Attachments} files=${said.files} isStored=${!isOpen(entry)} />
        ${quoted && html`<blockquote class="plain"><small>${t("quoted")}</small>${quoted}</blockquote>`}
        ${said.text && html`<p class="plain">${said.text}</p>`}
        <time datetime=${entry.at}>${entry.isFromMemory && `${t("fromMemory")} · `}${formatTime(entry.at)}</time>
      </div>
      <div class="agent">
        ${entry.tools.map((call) => html`<${ToolCall} ...${call} />`)}
        ${answer.text && html`<${Markdown} text=${answer.text} />`}
        <${Attachments} files=${answer.files} isStored=${!isOpen(entry)} />
        <${Notice} tone="bad">${entry.status !== "stopped" && entry.error}<//>
        <${Progress} entry=${entry} needsApproval=${needsApproval} onStop=${onStop} />
        ${entry.changes?.length > 0 && html`<${Changes} entry=${entry} isOwner=${isOwner} />`}
      </div>
    </article>
  `;
}
