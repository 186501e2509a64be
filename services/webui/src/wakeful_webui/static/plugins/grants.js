import { api, useAction } from "../lib/api.js";
import { language } from "../lib/i18n.js";
import { Badge, Button, confirm, html, Notice } from "../lib/ui.js";
import { t } from "./words.js";

const Right = ({ name, meaning, isGranted, isNeeded, busy, onToggle }) => html`
  <li class="row">
    <span class="grown">${meaning} ${name && html`<code class="term">${name}</code>`}</span>
    <${Badge} tone=${isGranted ? "good" : isNeeded && "warn"}>${t(isGranted ? "granted" : "notGranted")}<//>
    <${Button} small disabled=${busy} aria-label="${t(isGranted ? "revoke" : "grant")}: ${meaning}" onClick=${onToggle}>
      ${t(isGranted ? "revoke" : "grant")}
    <//>
  </li>
`;

export function Grants({ plugin, onChange }) {
  const { name, capabilities, granted, allow_tool_override: mayOverride } = plugin;
  const change = useAction((grants) => api("PATCH", `plugins/${name}/grants`, grants).then(onChange));
  const meaningOf = (capability) => plugin.meanings[capability][language()];

  async function toggle(capability) {
    const others = capabilities.filter((each) => each !== capability && granted.includes(each));
    if (!granted.includes(capability)) return change.run({ capabilities: [...others, capability] });
    const detail = t("revokeDetail", { meaning: meaningOf(capability) });
    if (await confirm(t("revokeQuestion"), { action: t("revoke"), detail })) change.run({ capabilities: others });
  }
  const right = (capability) => html`
    <${Right} key=${capability} name=${capability} meaning=${meaningOf(capability)} isNeeded busy=${change.busy}
      isGranted=${granted.includes(capability)} onToggle=${() => toggle(capability)} />
  `;
  return html`
    <section>
      <h3>${t("capabilities")}</h3>
      <ul class="bare spaced">
        ${capabilities.map(right)}
        <${Right} meaning=${t("mayOverride")} isGranted=${mayOverride} busy=${change.busy}
          onToggle=${() => change.run({ allow_tool_override: !mayOverride })} />
      </ul>
      <${Notice} tone="bad">${change.error?.message}<//>
    </section>
  `;
}
