/** The daily cap, which only the environment sets. */

import { useLoad } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Field, html, Notice } from "../lib/ui.js";

const t = words({
  cap: ["Daily cap, in US dollars", "每日上限（美元）"],
  none: ["None", "无"],
  locked: ["Locked: the environment sets WAKEFUL_DAILY_CAP_USD. Change it there.", "已锁定：环境变量设置了 WAKEFUL_DAILY_CAP_USD，请在那里修改。"],
  unset: ["To have one, set WAKEFUL_DAILY_CAP_USD and start Wakeful again.", "如需上限，请设置 WAKEFUL_DAILY_CAP_USD 并重启 Wakeful。"],
});

export function DailyCap() {
  const { data, error } = useLoad("usage?days=1");
  if (!data) return html`<${Notice} tone="bad">${error}<//>`;
  const cap = data.daily_cap_usd;
  return html`<${Field} label=${t("cap")} hint=${t(cap === null ? "unset" : "locked")} disabled value=${cap ?? t("none")} />`;
}
