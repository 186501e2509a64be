import { useLoad } from "../lib/api.js";
import { html, Notice } from "../lib/ui.js";
import { CapForm } from "../usage/cap.js";

export function DailyCap() {
  const { data, error, reload } = useLoad("usage?days=1");
  return data ? html`<${CapForm} report=${data} onSaved=${reload} />` : html`<${Notice} tone="bad">${error}<//>`;
}
