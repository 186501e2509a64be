/** The scheduled backups: how the last one went, those that are kept, and their settings. */

import { api, useAction, useLoad, useRefresh } from "../lib/api.js";
import { formatTime, locale, words } from "../lib/i18n.js";
import { Badge, Button, confirm, Field, html, Notice, useState } from "../lib/ui.js";

const t = words({
  none: ["There is no backup yet.", "还没有备份。"],
  last: ["The last backup was made at {at}, and passed a trial restore.", "最近一次备份于 {at}，并已通过试恢复。"],
  failed: ["The backup at {at} failed.", "{at} 的备份失败了。"],
  running: ["A backup is being made…", "正在备份…"],
  now: ["Back up now", "立即备份"],
  elsewhere: [
    "These are on the same disk as Wakeful. Download one, and keep it somewhere else.",
    "这些备份和 Wakeful 在同一块磁盘上。请下载一份，另存他处。",
  ],
  download: ["Download", "下载"],
  encrypted: ["Encrypted", "已加密"],
  clear: ["Not encrypted", "未加密"],
  often: ["How often", "备份频率"],
  0: ["Never", "从不"],
  1: ["Every hour", "每小时"],
  24: ["Every day", "每天"],
  168: ["Every week", "每周"],
  hours: ["Every {count} hours", "每 {count} 小时"],
  keep: ["Backups to keep", "保留份数"],
  passphrase: ["Passphrase", "备份口令"],
  again: ["Passphrase again", "再次输入口令"],
  differs: ["The two passphrases differ.", "两次输入的口令不一致。"],
  "hint-none": [
    "With none, backups are not encrypted, and leave your keys out. Write it down: no backup opens without it.",
    "不设口令时，备份不加密，也不包含密钥。请记下口令：没有它就无法打开备份。",
  ],
  "hint-saved": [
    "One is set. Type another to change it. Older backups still need the old one.",
    "已设置口令。输入新口令即可更换，旧备份仍需旧口令。",
  ],
  "hint-environment": [
    "Locked: the environment sets WAKEFUL_BACKUP_PASSPHRASE. Change it there.",
    "已锁定：环境变量设置了 WAKEFUL_BACKUP_PASSPHRASE，请在那里修改。",
  ],
  remove: ["Remove the passphrase", "移除口令"],
  removing: ["Stop encrypting new backups?", "不再加密新的备份？"],
  save: ["Save the schedule", "保存备份设置"],
  saved: ["Saved.", "已保存。"],
});

const size = (bytes) => `${Math.max(bytes / 2 ** 20, 0.1).toLocaleString(locale(), { maximumFractionDigits: 1 })} MiB`;

const Kept = ({ name, at, size_bytes, is_encrypted }) => html`
  <li class="row">
    <span>${formatTime(at)}</span><span class="muted">${size(size_bytes)}</span>
    <${Badge} tone=${is_encrypted ? "good" : "warn"}>${t(is_encrypted ? "encrypted" : "clear")}<//>
    <a class="button small" href="api/v1/backups/kept/${name}" download>${t("download")}</a>
  </li>
`;

function Schedule({ schedule, passphrase, onSaved }) {
  const [typed, setTyped] = useState({});
  const [isSaved, setSaved] = useState(false);
  const form = { ...schedule, passphrase: "", again: "", ...typed };
  const bind = (name) => ({
    value: form[name],
    onInput: (event) => {
      setTyped({ ...typed, [name]: event.target.value });
      setSaved(false);
    },
  });
  const change = useAction(async (body) => {
    if (body.passphrase && form.passphrase !== form.again) throw new Error(t("differs"));
    await api("PATCH", "backups/schedule", body);
    await onSaved();
    setTyped({});
    setSaved(true);
  });
  function save(event) {
    event.preventDefault();
    const wanted = form.passphrase.trim() || undefined;
    change.run({ every_hours: Number(form.every_hours), keep: Number(form.keep), passphrase: wanted });
  }
  const remove = async () => (await confirm(t("removing"), { action: t("remove") })) && change.run({ passphrase: "" });
  const choices = [...new Set([1, 6, 24, 168, schedule.every_hours, 0])];
  const nameOf = (count) => t([0, 1, 24, 168].includes(count) ? count : "hours", { count });
  const secret = { type: "password", autocomplete: "new-password", maxlength: 1000 };
  return html`
    <form class="stack divided" onSubmit=${save}>
      <div class="pair">
        <${Field} label=${t("often")}>
          <select ...${bind("every_hours")}>${choices.map((count) => html`<option value=${count}>${nameOf(count)}</option>`)}</select>
        <//>
        <${Field} label=${t("keep")} type="number" min="1" max="1000" required ...${bind("keep")} />
        <${Field} label=${t("passphrase")} hint=${t(`hint-${passphrase}`)} disabled=${passphrase === "environment"}
          ...${secret} ...${bind("passphrase")} />
        ${form.passphrase && html`<${Field} label=${t("again")} required ...${secret} ...${bind("again")} />`}
      </div>
      <${Notice} tone="bad">${change.error?.message}<//>
      <div class="row">
        <${Button} type="submit" kind="primary" busy=${change.busy}>${t("save")}<//>
        ${passphrase === "saved" && html`<${Button} kind="quiet" onClick=${remove}>${t("remove")}<//>`}
        <span class="muted" role="status">${isSaved && t("saved")}</span>
      </div>
    </form>
  `;
}

export function Backups() {
  const { data, error, reload } = useLoad("backups");
  const begin = useAction(() => api("POST", "backups").then(reload));
  useRefresh(reload, data?.is_running ? 1000 : 60_000);
  if (!data) return html`<${Notice} tone="bad">${error}<//>`;
  const { failure, kept, is_running } = data;
  return html`
    <${Notice} tone="bad">${error ?? begin.error?.message}<//>
    <${Notice} tone="bad">${failure && `${t("failed", { at: formatTime(failure.at) })} ${failure.cause}`}<//>
    <div class="row">
      <${Button} busy=${begin.busy || is_running} onClick=${begin.run}>${t("now")}<//>
      <span class="muted" role="status">
        ${is_running ? t("running") : kept.length ? t("last", { at: formatTime(kept[0].at) }) : t("none")}
      </span>
    </div>
    ${kept.length > 0 &&
    html`<ul class="backups">${kept.map((each) => html`<${Kept} key=${each.name} ...${each} />`)}</ul>
      <p class="muted">${t("elsewhere")}</p>`}
    <${Schedule} ...${data} onSaved=${reload} />
  `;
}
