/** Exporting a guest's data, and removing them. */

import { api, useAction } from "../lib/api.js";
import { Button, confirm, html, Notice } from "../lib/ui.js";
import { t } from "./words.js";

/** It is fetched and then saved, so that a failure is shown and leaves no broken file. */
export function ExportButton({ path, user, label = t("export"), small }) {
  const save = useAction(async () => {
    const response = await fetch(`api/v1/${path}/export`);
    if (!response.ok) throw new Error((await response.json()).error.message);
    const href = URL.createObjectURL(await response.blob().catch(() => Promise.reject(new Error(t("exportBroke")))));
    Object.assign(document.createElement("a"), { href, download: `wakeful-${user}.zip` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return html`
    <${Button} small=${small} busy=${save.busy} onClick=${save.run}>${label}<//>
    ${save.error && html`<span class="field-error" role="alert">${save.error.message}</span>`}
  `;
}

export const OwnExport = ({ user }) => html`<${ExportButton} path="me" user=${user} label=${t("exportOwn")} />`;

export function Removal({ person: { user, is_being_removed: isBeingRemoved }, onChange }) {
  const path = `people/${encodeURIComponent(user)}`;
  const remove = useAction(async () => {
    const detail = html`${t("removeDetail")} <${ExportButton} small path=${path} user=${user} label=${t("exportFirst")} />`;
    if (isBeingRemoved || (await confirm(t("removeQuestion", { user }), { action: t("remove"), detail }))) {
      await api("DELETE", path).finally(onChange);
    }
  });
  return html`
    <div class="row">
      ${isBeingRemoved
        ? html`<span class="muted fine">${t("removalWaits")}</span>`
        : html`<${ExportButton} small path=${path} user=${user} />`}
      <${Button} small busy=${remove.busy} onClick=${remove.run}>${t(isBeingRemoved ? "tryAgain" : "remove")}<//>
    </div>
    <${Notice} tone="bad">${remove.error?.message}<//>
  `;
}
