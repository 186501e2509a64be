/** Choosing the main model. */

import { api, useAction, useLoad } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Button, Field, html, Notice, useState } from "../lib/ui.js";
import { isSetUp, offered, ProviderAccess, ProviderChoice } from "./provider.js";
import { reportOf, switchIfItAnswers } from "./trial.js";

const t = words({
  model: ["Model", "模型"],
  listing: ["Asking for its models…", "正在获取模型列表…"],
  listed: ["Pick one, or type to search. Current chat models: {count}.", "选择一个，或输入名称搜索。当前可用的对话模型：{count} 个。"],
  none: ["It lists no current chat model. Load one on the server, or type a name.", "列表中没有可用的对话模型。请先在服务器上加载一个，或直接输入名称。"],
  notForChat: ["not for chat", "非对话模型"],
  deprecated: ["being retired", "即将停用"],
  retires: ["last day {date}", "停用日期 {date}"],
  unlisted: ["{cause} You can still type a name.", "{cause} 仍可直接输入名称。"],
  missing: ["Name a model.", "请填写模型名称。"],
  test: ["Test and use", "测试并使用"],
  testing: ["Testing…", "测试中…"],
});

function drawbackOf(model) {
  if (!model.is_for_chat) return t("notForChat");
  if (model.retires_on) return t("retires", { date: model.retires_on });
  return model.is_deprecated ? t("deprecated") : null;
}

function ModelChoice({ provider, onChosen }) {
  const listing = useLoad(() => api("GET", `providers/${provider.name}/models`), [provider]);
  const [name, setName] = useState("");
  const [search, setSearch] = useState("");
  const [trial, setTrial] = useState(null);
  const test = useAction(async (event) => {
    event.preventDefault();
    setTrial(null);
    if (!name.trim()) throw new Error(t("missing"));
    setTrial(await switchIfItAnswers("main", `${provider.name}/${name.trim()}`));
    onChosen();
  });
  function type({ target }) {
    setName(target.value);
    setSearch(target.value.trim().toLowerCase());
  }
  const models = listing.data?.models ?? [];
  const current = models.filter((model) => !drawbackOf(model));
  const matches = search ? models.filter((model) => model.name.toLowerCase().includes(search)) : current;
  const outcome = listing.error ? t("unlisted", { cause: listing.error }) : t(current.length ? "listed" : "none", { count: current.length });
  const suggestion = (model) => html`
    <${Button} small aria-pressed=${model.name === name} onClick=${() => setName(model.name)}>
      ${[model.name, drawbackOf(model)].filter(Boolean).join(" · ")}
    <//>
  `;
  return html`
    <form class="stack divided" onSubmit=${test.run}>
      <${Field} label=${t("model")} hint=${listing.loading ? t("listing") : outcome} error=${test.error}
        autocomplete="off" autocapitalize="off" value=${name} onInput=${type} />
      ${matches.length > 0 && html`<div class="row suggestions">${matches.map(suggestion)}</div>`}
      <${Notice} tone="good">${trial && reportOf(trial)}<//>
      <div class="row">
        <${Button} type="submit" kind=${!trial && "primary"} busy=${test.busy}>${t(test.busy ? "testing" : "test")}<//>
      </div>
    </form>
  `;
}

export function ModelSetup({ isFirst, onChosen }) {
  const providers = useLoad(async () => offered((await api("GET", "providers")).providers));
  const [picked, setName] = useState(null);
  const name = picked ?? (isFirst ? providers.data?.find((provider) => provider.has_key)?.name : null);
  const chosen = providers.data?.find((provider) => provider.name === name);
  function stay() {
    setName(name); // or forgetting its key would move on to another provider
    return providers.reload();
  }
  const canBeAsked = chosen && (isSetUp(chosen) || chosen.name === "ollama" || ["plugin", "dropped"].includes(chosen.origin));
  return html`
    <${Notice} tone="bad">${providers.error}<//>
    ${providers.data && html`<${ProviderChoice} providers=${providers.data} chosen=${chosen} onChoose=${setName} />`}
    ${chosen && html`<${ProviderAccess} key="access of ${name}" provider=${chosen} onSaved=${stay} />`}
    ${canBeAsked && html`<${ModelChoice} key="model of ${name}" provider=${chosen} onChosen=${onChosen} />`}
  `;
}
