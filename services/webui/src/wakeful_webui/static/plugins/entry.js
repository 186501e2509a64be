import { api, useAction } from "../lib/api.js";
import { formatTime } from "../lib/i18n.js";
import { Badge, Button, confirm, html, Notice } from "../lib/ui.js";
import { Grants } from "./grants.js";
import { Log } from "./log.js";
import { Settings } from "./settings.js";
import { t } from "./words.js";

const STATE_TONES = { starting: "accent", running: "good", unconfigured: "warn", restarting: "warn", failed: "bad" };

const lacksGrant = ({ capabilities, granted }) => capabilities.some((each) => !granted.includes(each));

function Offers({ plugin }) {
  const offers = Object.entries(plugin.offers).filter(([kind]) => kind !== "settings");
  const names = (list) => list.map((name) => html`<code class="term">${name}</code>`);
  return html`
    <dl class="terms fine">
      ${offers.map(([kind, list]) => html`<dt>${t(kind)}</dt><dd class="row">${names(list)}</dd>`)}
      <dt>${t("lastSuccess")}</dt>
      <dd>${plugin.last_success_at ? formatTime(plugin.last_success_at) : t("never")}</dd>
      <dt>${t("restarts")}</dt><dd>${plugin.restarts}</dd>
      ${plugin.shadows && html`<dt>${t("shadows")}</dt><dd>${t(plugin.shadows)}</dd>`}
    </dl>
  `;
}

function Controls({ plugin: { name, origin }, onChange }) {
  const restart = useAction(() => api("POST", `plugins/${name}/restart`).then(onChange));
  const remove = useAction(async (purge) => {
    const detail = t(purge ? "purgeDetail" : "removeDetail");
    if (!(await confirm(t("removeQuestion", { name }), { action: t("remove"), detail }))) return;
    await api("DELETE", `plugins/${name}?purge=${purge}`);
    await onChange();
  });
  return html`
    <${Notice} tone="bad">${(restart.error ?? remove.error)?.message}<//>
    <div class="row">
      <${Button} busy=${restart.busy} onClick=${restart.run}>${t("restart")}<//>
      ${origin !== "bundled" &&
      html`
        <${Button} kind="danger" onClick=${() => remove.run(false)}>${t("remove")}<//>
        <${Button} kind="danger" onClick=${() => remove.run(true)}>${t("purge")}<//>
      `}
    </div>
  `;
}

export const PluginEntry = ({ plugin, isOpen, onToggle, onChange }) => html`
  <li class="plugin" aria-label=${plugin.name}>
    <button type="button" class="plugin-head" aria-expanded=${isOpen} onClick=${onToggle}>
      <span class="plugin-name">
        <span><b>${plugin.name}</b> <span class="muted fine">${plugin.version} ${t(plugin.origin)}</span></span>
        <span class="muted fine">${plugin.description}</span>
      </span>
      <${Badge} tone=${STATE_TONES[plugin.state]}>${t(plugin.state)}<//>
    </button>
    <${Notice} tone="warn">${plugin.fell_back && t(`fellBack_${plugin.fell_back}`)}<//>
    <${Notice} tone="warn">${plugin.unreadable_secrets.length > 0 && t("unreadable", { names: plugin.unreadable_secrets.join(", ") })}<//>
    <${Notice} tone="bad">${plugin.error}<//>
    ${plugin.needs && html`<p class="plugin-needs fine">${t(lacksGrant(plugin) ? "needsGrant" : "needs", plugin)}</p>`}
    ${isOpen &&
    html`
      <div class="plugin-details">
        <${Offers} plugin=${plugin} />
        <${Grants} plugin=${plugin} onChange=${onChange} />
        <${Settings} plugin=${plugin} onChange=${onChange} />
        <${Log} name=${plugin.name} />
        <${Controls} plugin=${plugin} onChange=${onChange} />
      </div>
    `}
  </li>
`;
