/** What came of an input: all that the model said, its calls and the notices, in order, and then how it ended. */

import { words } from "../lib/i18n.js";
import { Icon } from "../lib/icons.js";
import { oneTap } from "../lib/taps.js";
import { Badge, Button, classes, html, Notice } from "../lib/ui.js";
import { Attachments, splitOffFiles } from "./attachments.js";
import { Changes } from "./changes.js";
import { isOpen } from "./conversation.js";
import { Markdown } from "./markdown.js";

const TONES = { denied: "bad", failed: "bad", unknown: "warn", not_run: "warn" };

const t = words({
  sending: ["Sending…", "发送中…"],
  queued: ["Queued", "排队中"],
  running: ["Working…", "处理中…"],
  suspended: ["Paused", "已暂停"],
  approval: ["Waiting for approval", "等待批准"],
  stopped: ["Stopped", "已停止"],
  whileBusy: ["Answered while busy with another task", "在处理另一项任务期间回答"],
  cancel: ["Cancel", "取消"],
  retry: ["Retry", "重试"],
  arguments: ["Arguments", "参数"],
  result: ["Result", "结果"],
  denied: ["Denied", "已拒绝"],
  failed: ["Failed", "失败"],
  unknown: ["Cut off", "被中断"],
  not_run: ["Not run", "未运行"],
});

// What the kernel says most often. Its other sentences stay in English.
const translated = words(
  Object.fromEntries(
    [
      ["Added to the running task.", "已并入当前任务。"],
      ["Busy, I will come back to this.", "正忙，稍后处理这条。"],
      ["This is waiting for the owner's approval.", "正在等待主人批准。"],
    ].map((pair) => [pair[0], pair]),
  ),
);

const ToolCall = ({ name, arguments: values, result, outcome }) => html`
  <details class="tool">
    <summary>
      <${Icon} name="tool" /><code>${name}</code>
      <span>${Object.values(values).filter((value) => typeof value !== "object").join(", ").slice(0, 200)}</span>
      ${TONES[outcome] && html`<${Badge} tone=${TONES[outcome]}>${t(outcome)}<//>`}
    </summary>
    <small>${t("arguments")}</small>
    <pre>${JSON.stringify(values, null, 2)}</pre>
    ${result !== null && html`<small>${t("result")}</small><pre>${result}</pre>`}
  </details>
`;

function Part({ part, entry }) {
  if (part.kind === "call") return html`<${ToolCall} ...${entry.tools[part.call]} />`;
  if (part.kind === "text") return html`<${Markdown} text=${part.text} />`;
  const isInProgress = isOpen(entry) && part === entry.parts.at(-1) && part.text === entry.notice;
  return !isInProgress && html`<p class="aside">${translated(part.text)}</p>`;
}

function Progress({ entry, needsApproval, onStop }) {
  if (entry.status === "stopped") return html`<p class="progress">${t("stopped")}</p>`;
  if (!isOpen(entry)) return entry.while_busy && html`<p class="progress">${t("whileBusy")}</p>`;
  const notice = entry.notice && !entry.notice.includes("/deny ") && translated(entry.notice); // that one gets a card
  return html`
    <p class=${classes("progress", entry.status)}>
      ${needsApproval ? t("approval") : notice || t(entry.status)}
      ${["queued", "suspended"].includes(entry.status) &&
      html`<${Button} kind="quiet" small onClick=${oneTap(() => onStop(entry.id))}>${t("cancel")}<//>`}
    </p>
  `;
}

/** A preview outlasts its round, whose text is a part by then. */
function lastWordsOf({ kind, reply, preview, parts }) {
  if (reply) return kind === "steer" ? translated(reply) : reply;
  return parts.findLast((part) => part.kind === "text")?.text.trim() === preview.trim() ? "" : preview;
}

export function Answer({ entry, isOwner, needsApproval, onStop, onRetry }) {
  const { text, files } = splitOffFiles(lastWordsOf(entry));
  const unmentioned = entry.files.filter((file) => !files.some((each) => each.reference === file.reference));
  return html`
    <div class="agent">
      ${entry.parts.map((part) => html`<${Part} part=${part} entry=${entry} />`)}
      ${text && html`<${Markdown} text=${text} />`}
      <${Attachments} files=${[...files, ...unmentioned]} named=${[...entry.files, ...entry.attachments]} isStored=${!isOpen(entry)} />
      <${Notice} tone="bad">${entry.status !== "stopped" && entry.error}<//>
      ${onRetry && html`<${Button} small onClick=${oneTap(onRetry)}>${t("retry")}<//>`}
      <${Progress} entry=${entry} needsApproval=${needsApproval} onStop=${onStop} />
      ${entry.changes?.length > 0 && html`<${Changes} entry=${entry} isOwner=${isOwner} />`}
    </div>
  `;
}
