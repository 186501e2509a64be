/** A person's token for apps that speak OpenAI's format. */

import { api, useAction } from "../lib/api.js";
import { Badge, Button, confirm, Field, html, Notice, useState } from "../lib/ui.js";
import { t } from "./words.js";

export function Copyable({ label, hint, value }) {
  const copy = useAction(() => navigator.clipboard.writeText(value));
  return html`
    <div class="toolbar">
      <${Field} label=${label} hint=${hint} error=${copy.error} readonly value=${value}
        onFocus=${(event) => event.target.select()} />
      ${navigator.clipboard && html`<${Button} onClick=${copy.run}>${t("copy")}<//>`}
    </div>
  `;
}

export function ClientToken({ person: { user, has_client_token: hasToken }, onChange }) {
  const [issued, setIssued] = useState(null);
  const name = user ?? t("owner");
  const path = `${user === null ? "owner" : `people/${encodeURIComponent(user)}`}/client-token`;
  const change = useAction(async (method, word) => {
    if (hasToken && !(await confirm(t(`${word}Question`, { name }), { action: t(word), detail: t("appsStop") }))) return;
    setIssued(await api(method, path));
    await onChange();
  });
  return html`
    <div class="row">
      ${hasToken && html`<${Badge} tone="good">${t("hasToken")}<//>`}
      <${Button} small onClick=${() => change.run("POST", "replaceToken")}>${t(hasToken ? "replaceToken" : "makeToken")}<//>
      ${hasToken
        ? html`<${Button} small onClick=${() => change.run("DELETE", "revokeToken")}>${t("revokeToken")}<//>`
        : html`<span class="muted fine">${t("tokenLead")}</span>`}
    </div>
    ${hasToken &&
    issued &&
    html`
      <${Copyable} label=${t("tokenFor", { name })} hint=${t("tokenShownOnce")} value=${issued.token} />
      <${Copyable} label=${t("baseUrl")} hint=${t("baseUrlHint")} value=${issued.base_url} />
    `}
    <${Notice} tone="bad">${change.error?.message}<//>
  `;
}
