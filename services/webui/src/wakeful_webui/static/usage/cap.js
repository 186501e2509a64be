/** Setting the daily cap. */

import { api, useAction } from "../lib/api.js";
import { Button, Field, html, useState } from "../lib/ui.js";
import { amountIn } from "./figures.js";
import { t } from "./words.js";

export function CapForm({ report, onSaved }) {
  const [typed, setTyped] = useState(null); // null until it is edited, so that a refresh never takes away typing
  const save = useAction(async (event) => {
    event.preventDefault();
    await api("PUT", "usage/cap", { daily_cap_usd: typed.trim() ? amountIn(typed) : null });
    await onSaved();
    setTyped(null);
  });
  const locked = report.is_cap_locked;
  return html`
    <form class="toolbar" onSubmit=${save.run}>
      <${Field} label=${t("capInDollars")} hint=${t(locked ? "capLocked" : "capHint")} error=${save.error}
        inputmode="decimal" autocomplete="off" placeholder=${t("noCap")} disabled=${locked}
        value=${typed ?? report.daily_cap_usd ?? ""} onInput=${(event) => setTyped(event.target.value)} />
      ${!locked && html`<${Button} type="submit" kind="primary" busy=${save.busy} disabled=${typed === null}>${t("save")}<//>`}
    </form>
  `;
}
