import { useAction } from "../lib/api.js";
import { Button, Field, html, useEffect, useRef, useState } from "../lib/ui.js";
import { t } from "./words.js";

export function TextForm({ label, initial = "", onSave, onCancel }) {
  const [text, setText] = useState(initial);
  const form = useRef();
  useEffect(() => form.current.querySelector("textarea").focus(), []);
  const save = useAction(async (event) => {
    event.preventDefault();
    if (!text.trim()) throw new Error(t("blank"));
    await onSave(text);
  });
  return html`
    <form class="stack" ref=${form} onSubmit=${save.run}>
      <${Field} label=${label} error=${save.error}>
        <textarea rows="3" value=${text} onInput=${(event) => setText(event.target.value)} />
      <//>
      <div class="row">
        <${Button} type="submit" kind="primary" busy=${save.busy}>${t("save")}<//>
        <${Button} onClick=${onCancel}>${t("cancel")}<//>
      </div>
    </form>
  `;
}
