/** Which tools one guest may use: those open to guests unless withheld, and the others if granted. */

import { api, useAction } from "../lib/api.js";
import { html, Notice, useRef, useState } from "../lib/ui.js";
import { t } from "./words.js";

/** One of a guest's lists of tools. A change shows at once, and is saved. */
function useList(user, route, saved, onChange) {
  const [unsaved, setUnsaved] = useState(null);
  const saving = useRef(Promise.resolve()); // chained, so that the last of several quick ticks is the one that stays
  const names = unsaved ?? saved;
  const save = useAction(async (tools) => {
    setUnsaved(tools);
    const put = () => api("PUT", `people/${encodeURIComponent(user)}/${route}`, { tools });
    try {
      await (saving.current = saving.current.then(put, put));
      await onChange();
    } finally {
      setUnsaved((newest) => (newest === tools ? null : newest));
    }
  });
  const has = (name) => names.includes(name);
  const set = (name, isIn) => has(name) === isIn || save.run(isIn ? [...names, name] : names.filter((each) => each !== name));
  return { has, set, error: save.error };
}

export function Tools({ person, tools: { usual, others }, onChange }) {
  const { user } = person;
  const withheld = useList(user, "withheld-tools", person.withheld_tools, onChange);
  const granted = useList(user, "granted-tools", person.granted_tools, onChange);
  const isAmong = (tools, name) => tools.some((tool) => tool.name === name);
  // One whose plugin is gone is still listed, or it could not be changed back.
  const absent = (names) =>
    names.filter((name) => !isAmong([...usual, ...others], name)).map((name) => ({ name, description: t("absentTool") }));

  const row = (needsGrant) => ({ name, description }) => {
    const isOpen = !withheld.has(name) && (!needsGrant || granted.has(name));
    function toggle() {
      if (needsGrant) granted.set(name, !isOpen);
      withheld.set(name, isOpen && !needsGrant);
    }
    return html`
      <label key=${name}>
        <input type="checkbox" checked=${isOpen} onChange=${toggle} />
        <code>${name}</code> <span class="muted" title=${description}>${description}</span>
      </label>
    `;
  };
  const allowed = usual.filter((tool) => !withheld.has(tool.name));
  const given = others.filter((tool) => granted.has(tool.name) && !withheld.has(tool.name));
  return html`
    <details class="guest-tools fine">
      <summary>${t("toolCount", { allowed: allowed.length, all: usual.length })}</summary>
      <div role="group" aria-label=${t("toolsOf", { user })}>${[...usual, ...absent(person.withheld_tools)].map(row(false))}</div>
      <p class="muted">${t("toolsLead")}</p>
    </details>
    <details class="guest-tools fine">
      <summary>${t("grantCount", { given: given.length, all: others.length })}</summary>
      <p class="muted">${t("grantLead")}</p>
      <div role="group" aria-label=${t("grantsOf", { user })}>${[...others, ...absent(person.granted_tools)].map(row(true))}</div>
    </details>
    <${Notice} tone="bad">${(withheld.error ?? granted.error)?.message}<//>
  `;
}
