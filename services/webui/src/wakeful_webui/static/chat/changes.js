/** The files that a reply's task changed, and the way to take that back. */

import { api, useAction } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { oneTap } from "../lib/taps.js";
import { Badge, Button, confirm, html, Notice, useState } from "../lib/ui.js";
import { Verbatim } from "../lib/verbatim.js";
import { Versions } from "./versions.js";

const SHOWN_AT_FIRST = 6;
const SHOWN_MORE = 200;
const NAMED_LIMIT = 10;
const TONES = { created: "good", modified: "accent", deleted: "bad" };

const t = words({
  changed: ["Changed files", "更改的文件"],
  created: ["New", "已新建"],
  modified: ["Edited", "已修改"],
  deleted: ["Deleted", "已删除"],
  more: ["Show more ({count} left)", "显示更多（还有 {count} 个）"],
  andMore: ["and {count} more", "以及另外 {count} 个"],
  versions: ["Versions", "历史版本"],
  versionsOf: ["Older versions of {path}", "{path} 的历史版本"],
  undo: ["Undo", "撤销"],
  undone: ["Undone", "已撤销"],
  question: ["Undo later edits too?", "连同之后的修改一起撤销？"],
  inTheWay: [
    "These files were changed again after this task. If you undo them, what they hold now is kept as an older version.",
    "以下文件在此任务之后又被修改过。如果撤销，它们现在的内容会保留为历史版本。",
  ],
  force: ["Undo them too", "一并撤销"],
  conflicts: ["These were changed again later, so they were left as they are:", "以下文件之后又被修改过，因此保持原样："],
  failed: ["These could not be put back:", "以下文件无法恢复："],
});

const named = (paths) => html`
  ${paths.slice(0, NAMED_LIMIT).map((path) => html`<br /><code><${Verbatim} text=${path} /></code>`)}
  ${paths.length > NAMED_LIMIT && html`<br />${t("andMore", { count: paths.length - NAMED_LIMIT })}`}
`;

function Change({ path, kind, undoings }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <li>
      <${Badge} tone=${TONES[kind]}>${t(kind)}<//>
      <code><${Verbatim} text=${path} /></code>
      <${Button} kind="quiet" small aria-expanded=${isOpen} aria-label=${t("versionsOf", { path })}
        onClick=${() => setOpen(!isOpen)}>${t("versions")}<//>
      ${isOpen && html`<${Versions} key=${undoings} path=${path} />`}
    </li>
  `;
}

export function Changes({ entry, isOwner }) {
  const [shown, setShown] = useState(SHOWN_AT_FIRST);
  const [outcomes, setOutcomes] = useState([]);
  const undo = useAction(async () => {
    const attempt = (force) => api("POST", `messages/${encodeURIComponent(entry.id)}/undo`, { force });
    let outcome = await attempt(false);
    if (outcome.conflicts.length > 0 && isOwner) {
      const detail = html`${t("inTheWay")}${named(outcome.conflicts)}`;
      if (await confirm(t("question"), { action: t("force"), detail })) outcome = await attempt(true);
    }
    setOutcomes([...outcomes, outcome]);
  });
  const last = outcomes.at(-1);
  const isUndone = entry.undone || (last && last.conflicts.length + last.failed.length === 0);
  const left = (name, tone) =>
    !isUndone && last?.[name].length > 0 && html`<${Notice} tone=${tone}>${t(name)}${named(last[name])}<//>`;
  const hidden = entry.changes.length - shown;
  return html`
    <section class=${isUndone ? "changes undone" : "changes"} aria-label=${t("changed")}>
      <header>
        <strong>${t("changed")}</strong>
        ${isUndone
          ? html`<${Badge} role="status">${t("undone")}<//>`
          : html`<${Button} small busy=${undo.busy} onClick=${oneTap(undo.run)}>${t("undo")}<//>`}
      </header>
      <ul class="bare">
        ${entry.changes.slice(0, shown).map((change) => html`<${Change} ...${change} undoings=${outcomes.length} />`)}
      </ul>
      ${hidden > 0 && html`<${Button} kind="quiet" small onClick=${() => setShown(shown + SHOWN_MORE)}>${t("more", { count: hidden })}<//>`}
      ${left("conflicts", "warn")}${left("failed", "bad")}
      <${Notice} tone="bad">${!isUndone && undo.error?.message}<//>
    </section>
  `;
}
