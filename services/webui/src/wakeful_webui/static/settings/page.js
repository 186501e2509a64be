import { useLoad } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Badge, Card, html, Notice, Page } from "../lib/ui.js";
import { Backups } from "./backups.js";
import { DailyCap } from "./daily-cap.js";
import { ModelSetup } from "./model.js";
import { RoleModel } from "./role.js";
import { TimeZone } from "./time-zone.js";

const t = words({
  settings: ["Settings", "设置"],
  inUse: ["In use", "当前模型"],
  change: ["Change the model", "更换模型"],
  others: ["Other models", "其他模型"],
  spending: ["Spending", "费用"],
  time: ["Time", "时间"],
  backups: ["Backups", "备份"],
  none: ["No model is set yet.", "尚未设置模型。"],
  main: ["Main", "主模型"],
  fallback: ["Fallback", "备用"],
});

const Model = ({ name, error, last_error, isFirst }) => html`
  <div class="row"><code>${name}</code><${Badge} tone=${isFirst && "accent"}>${t(isFirst ? "main" : "fallback")}<//></div>
  <${Notice} tone=${error ? "bad" : "warn"}>${error ?? last_error}<//>
`;

export default function Settings() {
  const roles = useLoad("roles");
  const models = roles.data?.roles.main;
  const roleModel = (role) => html`
    <${RoleModel} role=${role} roles=${roles.data.roles} locked=${roles.data.from_environment.includes(role)}
      onChosen=${roles.reload} />
  `;
  return html`
    <div class="setup">
      <${Page} title=${t("settings")}>
        <${Card} title=${t("inUse")}>
          <${Notice} tone="bad">${roles.error}<//>
          ${models?.length === 0 && html`<p class="muted">${t("none")}</p>`}
          ${models?.map((model, position) => html`<${Model} ...${model} isFirst=${position === 0} />`)}
        <//>
        <${Card} title=${t("change")}><${ModelSetup} onChosen=${roles.reload} /><//>
        ${roles.data && html`<${Card} title=${t("others")}><div class="pair">${["triage", "distil"].map(roleModel)}</div><//>`}
        <${Card} title=${t("spending")}><${DailyCap} /><//>
        <${Card} title=${t("time")}><${TimeZone} /><//>
        <${Card} title=${t("backups")}><${Backups} /><//>
      <//>
    </div>
  `;
}
