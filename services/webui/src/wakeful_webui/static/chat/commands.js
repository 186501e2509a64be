/** The slash commands that are suggested while typing. The kernel runs them, and /help also lists plugins' own. */

import { words } from "../lib/i18n.js";
import { html } from "../lib/ui.js";

const MEANINGS = {
  help: ["List every command", "列出全部命令"],
  status: ["What is running and waiting", "查看运行中和等待中的任务"],
  stop: ["Stop the running task", "停止当前任务"],
  steer: ["Add to the running task", "向当前任务补充内容"],
  interrupt: ["Serve this now, then carry on", "先处理这条，再继续原任务"],
  undo: ["Take back the last task's changes to files", "撤销上一个任务对文件的更改"],
  compact: ["Move older exchanges to memory", "把较早的对话移入记忆"],
  new: ["Move it all to memory, and start afresh", "把对话移入记忆，重新开始"],
  model: ["Show or switch the model", "查看或切换模型"],
  usage: ["Tokens and cost", "Token 用量与费用"],
};
const OWNERS = ["model", "usage"];

const t = words({ ...MEANINGS, commands: ["Commands", "命令"] });

export function commandsLike(text, isOwner) {
  const names = Object.keys(MEANINGS).filter((name) => isOwner || !OWNERS.includes(name));
  return text ? names.filter((name) => `/${name}`.startsWith(text) && `/${name}` !== text) : [];
}

export const CommandList = ({ names, current, onPick }) =>
  names.length > 0 &&
  html`
    <ul class="commands" id="commands" role="listbox" aria-label=${t("commands")}>
      ${names.map(
        (name) => html`
          <li id="command-${name}" role="option" aria-selected=${name === current} onClick=${() => onPick(name)}>
            <code>/${name}</code><span class="muted">${t(name)}</span>
          </li>
        `,
      )}
    </ul>
  `;
