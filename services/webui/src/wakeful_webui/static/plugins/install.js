import { api, upload, useAction } from "../lib/api.js";
import { Button, Card, Field, html, Notice, useEffect, useRef } from "../lib/ui.js";
import { t } from "./words.js";

const refusal = (field, message) => Object.assign(new Error(message), { field });

async function installFrom(form) {
  const [file] = form.elements.file.files;
  const [url, sha256] = [form.elements.url.value.trim(), form.elements.sha256.value.trim()];
  if (Boolean(file) === Boolean(url)) throw refusal(file ? "url" : "file", t("fileOrUrl"));
  if (url && !/^https?:\/\/\S+$/.test(url)) throw refusal("url", t("badUrl"));
  if (sha256 && !/^[0-9a-f]{64}$/i.test(sha256)) throw refusal("sha256", t("badDigest"));
  const check = sha256 ? { sha256 } : {};
  try {
    return await (file ? upload(`packages?${new URLSearchParams(check)}`, file) : api("POST", "plugins", { url, ...check }));
  } catch (error) {
    throw refusal(error.field === "sha256" ? "sha256" : file ? "file" : "url", error.message);
  }
}

export function Install({ onInstalled, onCancel }) {
  const form = useRef();
  useEffect(() => form.current.elements.file.focus(), []);
  const install = useAction(async (event) => {
    event.preventDefault();
    await onInstalled(await installFrom(form.current));
  });
  const errorOf = (field) => install.error?.field === field && install.error;
  return html`
    <${Card} title=${t("installOne")}>
      <form class="stack" ref=${form} onSubmit=${install.run}>
        <div class="field-grid">
          <${Field} label=${t("file")} name="file" type="file" accept=".hmap" error=${errorOf("file")} />
          <${Field} label=${t("url")} name="url" inputmode="url" placeholder="https://…" error=${errorOf("url")} />
        </div>
        <${Field} label="SHA-256" name="sha256" hint=${t("digestHint")} error=${errorOf("sha256")} />
        <${Notice} tone="warn">${t("trust")}<//>
        <div class="row">
          <${Button} type="submit" kind="primary" busy=${install.busy}>${t(install.busy ? "installing" : "install")}<//>
          <${Button} onClick=${onCancel}>${t("cancel")}<//>
        </div>
      </form>
    <//>
  `;
}
