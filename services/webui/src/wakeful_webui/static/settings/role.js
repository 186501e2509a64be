/** The model for triage, or for distilling. */

import { api, useAction } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Button, Field, html, Notice, useState } from "../lib/ui.js";
import { ownModels, reportOf, switchIfItAnswers } from "./trial.js";

const t = words({
  triage: ["Triage model", "分诊模型"],
  distil: ["Distil model", "提炼模型"],
  triageHint: ["It looks at messages that come while Wakeful is busy. Write provider/model.", "用于处理 Wakeful 忙碌时收到的消息。格式为“服务商/模型”。"],
  distilHint: ["It writes summaries and draws facts for memory. Write provider/model.", "用于生成摘要并提炼记忆。格式为“服务商/模型”。"],
  asMain: ["The main model", "与主模型相同"],
  locked: ["Locked: the environment sets {variable}. Change it there.", "已锁定：环境变量设置了 {variable}，请在那里修改。"],
  missing: ["Name a model.", "请填写模型名称。"],
  test: ["Test and use", "测试并使用"],
  testing: ["Testing…", "测试中…"],
  reset: ["Use the main model", "改用主模型"],
});

export function RoleModel({ role, roles, locked, onChosen }) {
  const [typed, setTyped] = useState(null);
  const [trial, setTrial] = useState(null);
  const own = ownModels(roles, role);
  const name = typed ?? (own.length || !locked ? own : roles[role].slice(0, 1)).map((each) => each.name).join(",");
  const change = useAction(async (model) => {
    setTrial(null);
    if (model === "") throw new Error(t("missing"));
    if (model === null) await api("PUT", `roles/${role}`, { model });
    else setTrial(await switchIfItAnswers(role, model));
    await onChosen();
    setTyped(null);
  });
  function submit(event) {
    event.preventDefault();
    change.run(name.trim());
  }
  const hint = locked ? t("locked", { variable: `WAKEFUL_${role.toUpperCase()}_MODEL` }) : t(`${role}Hint`);
  return html`
    <form class="stack" aria-label=${t(role)} onSubmit=${submit}>
      <${Field} label=${t(role)} hint=${hint} error=${change.error} placeholder=${t("asMain")} disabled=${locked}
        autocomplete="off" autocapitalize="off" value=${name} onInput=${(event) => setTyped(event.target.value)} />
      <${Notice} tone=${own[0]?.error ? "bad" : "warn"}>${own[0]?.error ?? own[0]?.last_error}<//>
      <${Notice} tone="good">${trial && reportOf(trial)}<//>
      ${!locked &&
      html`<div class="row">
        <${Button} type="submit" busy=${change.busy}>${t(change.busy ? "testing" : "test")}<//>
        ${(own.length > 0 || trial) &&
        html`<${Button} kind="quiet" disabled=${change.busy} onClick=${() => change.run(null)}>${t("reset")}<//>`}
      </div>`}
    </form>
  `;
}
