/** The prices of models and of plugins' paid calls, and the owner's changes to them. */

import { api, useAction } from "../lib/api.js";
import { Badge, Button, Card, Field, html, Notice, useState } from "../lib/ui.js";
import { amountIn, price } from "./figures.js";
import { t } from "./words.js";

const KNOWN_UNITS = ["call", "picture", "second", "minute"];

const unitName = (unit) => (KNOWN_UNITS.includes(unit) ? t(`unit_${unit}`) : unit);

function summaryOf({ prices, unit, unit_price }) {
  if (prices) return t("tokenPrices", { input: price(prices.input), output: price(prices.output) });
  return unit_price === null ? null : t("unitPrice", { price: price(unit_price), unit: unitName(unit) });
}

/** An `entry` with no name is a model that is not listed yet. */
function PriceForm({ entry, onSaved, onClose }) {
  const [typed, setTyped] = useState({ name: entry.name, unit_price: entry.unit_price, ...entry.prices });
  const text = (key) => String(typed[key] ?? "").trim();
  function changed() {
    if (entry.unit) return { unit_price: amountIn(text("unit_price")) };
    const cached_input = text("cached_input") ? amountIn(text("cached_input")) : null;
    return { prices: { input: amountIn(text("input")), output: amountIn(text("output")), cached_input } };
  }
  const send = useAction(async (bodyOf) => {
    if (!entry.name && !/^[^/]+\/./.test(text("name"))) throw new Error(t("badName"));
    await api("PUT", `prices/${encodeURIComponent(text("name"))}`, bodyOf());
    await onSaved();
    onClose();
  });
  function submit(event) {
    event.preventDefault();
    send.run(changed);
  }
  const field = (key, label, rest = { inputmode: "decimal" }) => html`
    <${Field} label=${label} autocomplete="off" ...${rest} value=${typed[key] ?? ""}
      onInput=${({ target }) => setTyped((old) => ({ ...old, [key]: target.value }))} />
  `;
  return html`
    <form class="spaced" onSubmit=${submit}>
      ${!entry.name && field("name", t("model"), { placeholder: "provider/model", autocapitalize: "off" })}
      <div class="toolbar">
        ${entry.unit
          ? field("unit_price", t("dollarsFor", { unit: unitName(entry.unit) }))
          : [field("input", t("input")), field("output", t("output")), field("cached_input", t("cachedIfLess"))]}
      </div>
      ${!entry.unit && html`<p class="field-hint">${t("forMillion")}</p>`}
      <${Notice} tone="bad">${send.error?.message}<//>
      <div class="row">
        <${Button} type="submit" kind="primary" busy=${send.busy}>${t("save")}<//>
        ${entry.source === "owner" && html`<${Button} onClick=${() => send.run(() => ({}))}>${t("forgetPrice")}<//>`}
        <${Button} kind="quiet" onClick=${onClose}>${t("cancel")}<//>
      </div>
    </form>
  `;
}

export function Prices({ entries, hasCap, onSaved }) {
  const [edited, setEdited] = useState(null); // a name, or "" for a new one
  const form = (entry) => html`<${PriceForm} entry=${entry} onSaved=${onSaved} onClose=${() => setEdited(null)} />`;
  const row = (entry) => html`
    <li key=${entry.name} class="spaced" aria-label=${entry.name}>
      <div class="row">
        <div class="grown"><code>${entry.name}</code><p class="muted fine">${summaryOf(entry)}</p></div>
        <${Badge} tone=${entry.source === "missing" && hasCap && "warn"}>${t(`source_${entry.source}`)}<//>
        ${edited !== entry.name && html`<${Button} small onClick=${() => setEdited(entry.name)}>${t("setPrice")}<//>`}
      </div>
      ${edited === entry.name && form(entry)}
    </li>
  `;
  const add = html`<${Button} small onClick=${() => setEdited("")}>${t("addPrice")}<//>`;
  return html`
    <${Card} title=${t("prices")} actions=${add}>
      <p class="muted fine">${t("pricesHint")}</p>
      ${edited === "" && form({ name: "" })}
      <ul class="bare ruled">${entries.map(row)}</ul>
    <//>
  `;
}
