/** A call's arguments as labelled values, whole. */

import { html } from "../lib/ui.js";
import { Verbatim } from "../lib/verbatim.js";
import { labelOf } from "./vocabulary.js";
import { t } from "./words.js";

function Value({ value }) {
  if (value === null || typeof value === "boolean") return html`<em>${t(String(value))}</em>`;
  if (typeof value === "number") return String(value);
  if (value.length === 0 || (typeof value === "object" && Object.keys(value).length === 0)) return html`<em>${t("empty")}</em>`;
  if (typeof value === "string") return html`<${Verbatim} text=${value} />`;
  if (Array.isArray(value)) return html`<ul>${value.map((each) => html`<li><${Value} value=${each} /></li>`)}</ul>`;
  return html`<${Values} values=${value} label=${(name) => name} />`; // these names are data, such as a form's fields
}

export function Values({ values, label = labelOf }) {
  const row = ([name, value]) => html`
    <dt><${Verbatim} text=${label(name)} /></dt>
    <dd><${Value} value=${value} /></dd>
  `;
  return Object.keys(values).length > 0 && html`<dl class="values">${Object.entries(values).map(row)}</dl>`;
}
