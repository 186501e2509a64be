import { api, useAction, useLoad } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Button, Field, html, Notice, useState } from "../lib/ui.js";

const t = words({
  zone: ["Time zone", "时区"],
  hint: ["It tells Wakeful what time and day it is for you.", "Wakeful 据此确定当前时间和“今天”。"],
  unsaved: ["This is your browser's. It is not saved yet.", "这是浏览器的时区，尚未保存。"],
  locked: ["Locked: the environment sets TZ. Change it there.", "已锁定：环境变量设置了 TZ，请在那里修改。"],
  save: ["Save", "保存"],
  saved: ["Saved.", "已保存。"],
});

/** With `onDone` it is a step of the first run, whose button is `action` and leads on even if the zone is locked. */
export function TimeZone({ action, disabled, onDone }) {
  const settings = useLoad("settings");
  const [typed, setTyped] = useState(null);
  const [savedZone, setSavedZone] = useState(null);
  const current = settings.data?.time_zone;
  const locked = settings.data?.from_environment.includes("time_zone");
  const zone = typed ?? current ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const save = useAction(async (event) => {
    event.preventDefault();
    if (!locked) await api("PUT", "settings", { time_zone: zone.trim() });
    setSavedZone(zone);
    await (onDone ?? settings.reload)();
  });
  if (!settings.data) return html`<${Notice} tone="bad">${settings.error}<//>`;
  return html`
    <form class="stack" onSubmit=${save.run}>
      <${Field} label=${t("zone")} hint=${t(locked ? "locked" : current || onDone ? "hint" : "unsaved")}
        error=${save.error?.message.replace(/^time_zone: /, "")} list="zones" required disabled=${locked}
        value=${zone} onInput=${(event) => setTyped(event.target.value)} />
      <datalist id="zones">${Intl.supportedValuesOf("timeZone").map((name) => html`<option value=${name} />`)}</datalist>
      ${(onDone || !locked) &&
      html`<div class="row">
        <${Button} type="submit" kind="primary" busy=${save.busy} disabled=${disabled}>${action ?? t("save")}<//>
        <span class="muted" role="status">${savedZone === zone && t("saved")}</span>
      </div>`}
    </form>
  `;
}
