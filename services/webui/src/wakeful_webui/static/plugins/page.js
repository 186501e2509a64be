import { useLoad, useRefresh } from "../lib/api.js";
import { Button, Card, Empty, html, Notice, Page, useState } from "../lib/ui.js";
import { Backends } from "./backends.js";
import { PluginEntry } from "./entry.js";
import { Install } from "./install.js";
import { t } from "./words.js";

const REFRESH_MS = 3000; // a plugin's change of state makes no event

const ownFirst = (one, other) =>
  (one.origin === "bundled") - (other.origin === "bundled") || one.name.localeCompare(other.name);

export default function Plugins() {
  const [plugins, backends] = [useLoad("plugins"), useLoad("backends")];
  const [opened, setOpened] = useState(null);
  const [isInstalling, setInstalling] = useState(false);
  const reload = () => Promise.all([plugins.reload(), backends.reload()]);
  useRefresh(reload, REFRESH_MS);

  async function installed(plugin) {
    await plugins.reload();
    setInstalling(false);
    setOpened(plugin.name);
  }
  const entry = (plugin) => html`
    <${PluginEntry} key=${plugin.name} plugin=${plugin} isOpen=${opened === plugin.name} onChange=${plugins.reload}
      onToggle=${() => setOpened(opened === plugin.name ? null : plugin.name)} />
  `;
  const install = html`<${Button} kind="primary" onClick=${() => setInstalling(true)}>${t("installOne")}<//>`;
  const listed = plugins.data?.plugins.toSorted(ownFirst);
  return html`
    <${Page} title=${t("title")} lead=${t("lead")} actions=${!isInstalling && install}>
      <${Notice} tone="bad">${plugins.error ?? backends.error}<//>
      ${isInstalling && html`<${Install} onInstalled=${installed} onCancel=${() => setInstalling(false)} />`}
      ${listed &&
      html`
        <${Card}>
          ${listed.length
            ? html`<ul class="bare ruled">${listed.map(entry)}</ul>`
            : html`<${Empty} title=${t("none")}>${t("howToAdd")}<//>`}
        <//>
      `}
      ${backends.data && html`<${Backends} backends=${backends.data.backends} onChange=${reload} />`}
    <//>
  `;
}
