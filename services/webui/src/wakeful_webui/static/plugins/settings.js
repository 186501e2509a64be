import { api, useAction, useLoad } from "../lib/api.js";
import { Button, confirm, Field, html, Notice, useState } from "../lib/ui.js";
import { fieldsOf, textOf, valueOf } from "./schema.js";
import { t } from "./words.js";

/** The kernel refuses with "Nothing was changed. FIELD: CAUSE; FIELD.PART: CAUSE". */
function problemsIn(message, fields) {
  const found = [...message.matchAll(/(?:changed\. |; )([^.:; ]+)[^:; ]*: (.*?)(?=; [^:; ]+: |$)/g)];
  const named = found.filter(([, name]) => fields.some((field) => field.name === name));
  return new Map(named.map(([, name, cause]) => [name, cause]));
}

function controlFor(field, text, isSaved, onInput) {
  const fallback = textOf(field, field.fallback);
  if (field.isSecret) {
    const placeholder = isSaved ? t("secretSaved") : "";
    return html`<input type="password" autocomplete="new-password" value=${text} placeholder=${placeholder} onInput=${onInput} />`;
  }
  if (field.kind === "choice") {
    const labelOf = (choice) => (typeof choice === "boolean" ? t(choice ? "yes" : "no") : String(choice));
    return html`
      <select value=${text} onChange=${onInput}>
        <option value="">${fallback ? t("byDefault", { value: labelOf(field.fallback) }) : t("unset")}</option>
        ${field.choices.map((choice) => html`<option value=${JSON.stringify(choice)}>${labelOf(choice)}</option>`)}
      </select>
    `;
  }
  const tag = ["lines", "json"].includes(field.kind) || text.includes("\n") ? "textarea" : "input";
  return html`<${tag} value=${text} placeholder=${fallback} spellcheck=${false} onInput=${onInput} />`;
}

function SettingsForm({ name, settings: { schema, values, secrets_set: savedSecrets }, onChange }) {
  const fields = fieldsOf(schema);
  const [edits, setEdits] = useState(new Map());
  const [problems, setProblems] = useState(new Map());
  const [isSaved, setSaved] = useState(false);
  const textIn = (field) => edits.get(field.name) ?? (Object.hasOwn(values, field.name) ? textOf(field, values[field.name]) : "");

  const send = useAction(async (changes) => {
    try {
      await api("PATCH", `plugins/${name}/settings`, { values: changes });
    } catch (error) {
      const named = problemsIn(error.message, fields);
      if (named.size) return setProblems(named);
      throw error;
    }
    await onChange();
    setEdits((old) => new Map([...old].filter(([edited]) => !Object.hasOwn(changes, edited))));
    setSaved(true);
  });

  function submit(event) {
    event.preventDefault();
    const [changes, wrong] = [new Map(), new Map()];
    for (const field of fields) {
      const value = valueOf(field, textIn(field));
      if (value === null && savedSecrets.includes(field.name)) continue; // left blank, a secret is kept
      if (value === undefined) wrong.set(field.name, t(`give_${field.kind}`));
      else if (value === null && field.isRequired) wrong.set(field.name, t("isRequired"));
      else if (edits.has(field.name)) changes.set(field.name, value);
    }
    setProblems(wrong);
    setSaved(false);
    if (!wrong.size) send.run(Object.fromEntries(changes));
  }

  async function clear(field) {
    if (await confirm(t("clearQuestion", field), { action: t("clear") })) send.run({ [field.name]: null });
  }

  function row(field) {
    const hasSecret = savedSecrets.includes(field.name);
    const format = ["lines", "json"].includes(field.kind) && t(`give_${field.kind}`);
    const hint = [field.isRequired && t("required"), field.description, format].filter(Boolean).join(" ");
    const edit = ({ target }) => {
      setEdits((old) => new Map(old).set(field.name, target.value));
      setSaved(false);
    };
    return html`
      <${Field} key=${field.name} label=${field.name} hint=${hint} error=${problems.get(field.name)}>
        ${controlFor(field, textIn(field), hasSecret, edit)}
        ${hasSecret && html`<div><${Button} small kind="quiet" onClick=${() => clear(field)}>${t("clear")}<//></div>`}
      <//>
    `;
  }

  return html`
    <form class="stack" onSubmit=${submit}>
      <div class="field-grid">${fields.map(row)}</div>
      <${Notice} tone="bad">${send.error?.message}<//>
      <div class="row">
        <${Button} type="submit" kind="primary" busy=${send.busy}>${t("save")}<//>
        <span class="muted fine" role="status">${isSaved && t("saved")}</span>
      </div>
    </form>
  `;
}

export function Settings({ plugin, onChange }) {
  const { name, state, needs, version } = plugin; // the schema is known only once the plugin has loaded
  const { data, error, reload } = useLoad(() => api("GET", `plugins/${name}/settings`), [name, state, needs, version]);
  if (!data?.schema) return html`<${Notice} tone="bad">${error}<//>`;
  return html`
    <section>
      <h3>${t("settings")}</h3>
      <${SettingsForm} name=${name} settings=${data} onChange=${() => Promise.all([reload(), onChange()])} />
    </section>
  `;
}
