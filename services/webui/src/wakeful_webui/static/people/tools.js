/** Which of the tools that are open to guests one guest may use. */

import { api, useAction } from "../lib/api.js";
import { html, Notice, useRef, useState } from "../lib/ui.js";
import { t } from "./words.js";

export function Tools({ person: { user, withheld_tools: saved }, tools, onChange }) {
  const [unsaved, setUnsaved] = useState(null);
  const saving = useRef(Promise.resolve()); // chained, so that the last of several quick ticks is the one that stays
  const withheld = unsaved ?? saved;
  const save = useAction(async (names) => {
    setUnsaved(names);
    const put = () => api("PUT", `people/${encodeURIComponent(user)}/withheld-tools`, { tools: names });
    try {
      await (saving.current = saving.current.then(put, put));
      await onChange();
    } finally {
      setUnsaved((newest) => (newest === names ? null : newest));
    }
  });
  const toggle = (name) => save.run(withheld.includes(name) ? withheld.filter((each) => each !== name) : [...withheld, name]);

  // One whose plugin is gone is still listed, or it could not be given back.
  const absent = saved.filter((name) => !tools.some((tool) => tool.name === name));
  const listed = [...tools, ...absent.map((name) => ({ name, description: t("absentTool") }))];
  const allowed = tools.filter((tool) => !withheld.includes(tool.name));
  const row = ({ name, description }) => html`
    <label key=${name}>
      <input type="checkbox" checked=${!withheld.includes(name)} onChange=${() => toggle(name)} />
      <code>${name}</code> <span class="muted" title=${description}>${description}</span>
    </label>
  `;
  return html`
    <details class="guest-tools fine">
      <summary>${t("toolCount", { allowed: allowed.length, all: tools.length })}</summary>
      <div role="group" aria-label=${t("toolsOf", { user })}>${listed.map(row)}</div>
      <p class="muted">${t("toolsLead")}</p>
    </details>
    <${Notice} tone="bad">${save.error?.message}<//>
  `;
}
