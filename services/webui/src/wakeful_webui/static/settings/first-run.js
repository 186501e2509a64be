import { words } from "../lib/i18n.js";
import { Card, html, Page, useState } from "../lib/ui.js";
import { ModelSetup } from "./model.js";
import { TimeZone } from "./time-zone.js";

const t = words({
  welcome: ["Welcome to Wakeful", "欢迎使用 Wakeful"],
  lead: ["Two steps, then you can chat. Both can be changed later in Settings.", "只需两步即可开始对话，之后都能在“设置”中修改。"],
  model: ["1. Choose a model", "1. 选择模型"],
  zone: ["2. Confirm the time zone", "2. 确认时区"],
  start: ["Start chatting", "开始对话"],
});

export function FirstRun({ onDone }) {
  const [hasModel, setHasModel] = useState(false);
  return html`
    <div class="setup">
      <${Page} title=${t("welcome")} lead=${t("lead")}>
        <${Card} title=${t("model")}><${ModelSetup} isFirst onChosen=${() => setHasModel(true)} /><//>
        <${Card} title=${t("zone")}><${TimeZone} action=${t("start")} disabled=${!hasModel} onDone=${onDone} /><//>
      <//>
    </div>
  `;
}
