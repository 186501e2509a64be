/** The group chats that have been heard from, and which of them are the household's. */

import { api, useAction, useLoad, useRefresh } from "../lib/api.js";
import { formatTime, words } from "../lib/i18n.js";
import { Badge, Button, Card, confirm, html, Notice } from "../lib/ui.js";

const REFRESH_MS = 3000;

const t = words({
  title: ["Groups", "群聊"],
  lead: ["Only a group that is the household's has its notes and lists.", "只有家庭群才能使用家庭笔记和清单。"],
  none: ["A group is listed here once someone has written to Wakeful in it.", "有人在群里给 Wakeful 发过消息后，该群会出现在这里。"],
  heard: ["Last message: {time}", "最近消息：{time}"],
  household: ["The household's", "家庭群"],
  mark: ["Mark as the household's", "设为家庭群"],
  unmark: ["Remove the mark", "取消家庭群"],
  question: ["Is {name} the household's?", "要把 {name} 设为家庭群吗？"],
  detail: ["Replies there can quote the household's notes and lists, and everyone in the group reads them.", "群里的回复可能引用家庭笔记和清单，群里所有人都能看到。"],
});

function Group({ name, is_household, heard_at, onChange }) {
  const toggle = useAction(async () => {
    const details = { action: t("mark"), detail: t("detail"), danger: false };
    if (!is_household && !(await confirm(t("question", { name }), details))) return;
    await api("PUT", `groups/${encodeURIComponent(name)}`, { is_household: !is_household });
    await onChange();
  });
  return html`
    <li class="spaced" aria-label=${name}>
      <div class="row">
        <b>${name}</b>
        ${is_household && html`<${Badge} tone="good">${t("household")}<//>`}
        ${heard_at && html`<span class="muted fine">${t("heard", { time: formatTime(heard_at) })}</span>`}
        <${Button} small class="pushed" busy=${toggle.busy} onClick=${toggle.run}>${t(is_household ? "unmark" : "mark")}<//>
      </div>
      <${Notice} tone="bad">${toggle.error?.message}<//>
    </li>
  `;
}

export function Groups() {
  const { data, error, reload } = useLoad("groups");
  useRefresh(reload, REFRESH_MS);
  const rows = data?.groups.map((group) => html`<${Group} key=${group.name} ...${group} onChange=${reload} />`) ?? [];
  return html`
    <${Card} title=${t("title")}>
      <${Notice} tone="bad">${error}<//>
      <p class="muted fine">${t(rows.length ? "lead" : "none")}</p>
      ${rows.length > 0 && html`<ul class="bare ruled">${rows}</ul>`}
    <//>
  `;
}
