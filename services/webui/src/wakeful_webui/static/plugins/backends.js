import { api, useAction } from "../lib/api.js";
import { Card, Field, html, useState } from "../lib/ui.js";
import { t } from "./words.js";

const JOBS_WITH_OWN = ["context_engine", "memory"];

function Choice({ job, offers, onChange }) {
  const [picked, setPicked] = useState();
  const choose = useAction(async (name) => {
    setPicked(name);
    await api("PUT", `backends/${job}`, { name: name || null });
    await onChange();
  });
  const current = choose.busy ? picked : (offers.find((offer) => offer.in_use)?.name ?? "");
  const labelOf = ({ name, plugin }) => (name === plugin ? name : `${name} (${plugin})`);
  return html`
    <${Field} label=${t(`job_${job}`)} error=${choose.error}>
      <select value=${current} onChange=${(event) => choose.run(event.target.value)}>
        <option value="">${t(JOBS_WITH_OWN.includes(job) ? "builtIn" : "firstOffered")}</option>
        ${offers.map((offer) => html`<option value=${offer.name}>${labelOf(offer)}</option>`)}
      </select>
    <//>
  `;
}

export function Backends({ backends, onChange }) {
  // A provider is chosen by a model's name.
  const jobs = [...new Set(backends.map(({ job }) => job))].filter((job) => job !== "provider").sort();
  const choice = (job) => html`
    <${Choice} key=${job} job=${job} offers=${backends.filter((each) => each.job === job)} onChange=${onChange} />
  `;
  return html`
    <${Card} title=${t("backend")}>
      <p class="muted fine">${t(jobs.length ? "backendsLead" : "noBackends")}</p>
      ${jobs.length > 0 && html`<div class="field-grid">${jobs.map(choice)}</div>`}
    <//>
  `;
}
