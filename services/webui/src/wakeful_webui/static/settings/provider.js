/** Choosing a provider, and saving its key and address. */

import { api, useAction } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Button, confirm, Field, html, Notice, useState } from "../lib/ui.js";

const TITLES = {
  openai: "OpenAI",
  anthropic: "Anthropic",
  gemini: "Gemini",
  openrouter: "OpenRouter",
  deepseek: "DeepSeek",
  groq: "Groq",
  mistral: "Mistral",
  github: "GitHub Models",
  kimicode: "Kimi Code",
  ollama: "Ollama",
};
const OTHER_SERVER = { name: "custom", origin: "address", address: null, has_key: false, locked: false };

const t = words({
  provider: ["Provider", "服务商"],
  custom: ["Other server", "其他服务器"],
  locked: ["Already set", "已由环境设置"],
  saved: ["Saved", "已保存"],
  enterAgain: ["Enter it again", "需重新输入"],
  unreadable: ["The saved key and address cannot be decrypted, because the encryption key is missing or wrong. Put the old encryption key back and restart, or enter them again.", "加密密钥丢失或不正确，无法解密已保存的 API 密钥和地址。请放回原来的加密密钥并重启，或重新输入。"],
  local: ["Local, no key", "本地，无需密钥"],
  compatible: ["OpenAI's format", "OpenAI 兼容"],
  needsKey: ["Needs a key", "需要密钥"],
  key: ["API key", "API 密钥"],
  keyHint: ["It is stored encrypted, and never shown again.", "密钥会加密保存，之后不再显示。"],
  keyOptional: ["Only if the server asks for one.", "仅在服务器要求时填写。"],
  keySaved: ["A key is saved. Saving replaces both the key and the address.", "已保存密钥。再次保存会同时替换密钥和地址。"],
  keyMissing: ["Paste the API key.", "请粘贴 API 密钥。"],
  address: ["Address", "地址"],
  addressOptional: ["Leave it empty for the usual one.", "留空则使用默认地址。"],
  addressExample: ["Such as http://localhost:8000/v1", "例如 http://localhost:8000/v1"],
  addressSaved: ["Now {address}", "当前为 {address}"],
  addressMissing: ["Give the server's address.", "请填写服务器地址。"],
  lockedHint: ["Nothing to paste: the environment sets {prefix}_API_KEY or {prefix}_BASE_URL. To change it, do so there.", "无需填写：环境变量已设置 {prefix}_API_KEY 或 {prefix}_BASE_URL。如需修改，请在那里修改。"],
  connect: ["Connect", "连接"],
  forget: ["Forget", "清除"],
  forgetQuestion: ["Forget the key and address of {name}?", "清除 {name} 的密钥和地址？"],
});

const titleOf = (name) => TITLES[name] ?? (name === OTHER_SERVER.name ? t("custom") : name);
const isKeyless = ({ name, origin }) => name === "ollama" || origin !== "bundled";

export const isSetUp = (provider) => provider.has_key || provider.address !== null;

/** The well-known ones first, and with room for a server of one's own. */
export function offered(providers) {
  const rank = ({ name }) => Object.keys(TITLES).indexOf(name) + 1 || Infinity;
  const all = providers.some(({ name }) => name === OTHER_SERVER.name) ? providers : [...providers, OTHER_SERVER];
  const isGone = (provider) => provider.name === "github" && !isSetUp(provider); // the service is retired
  return all.filter((provider) => !isGone(provider)).toSorted((one, other) => rank(one) - rank(other));
}

function noteOn(provider) {
  if (provider.locked) return t("locked");
  if (provider.unreadable) return t("enterAgain");
  if (isSetUp(provider)) return t("saved");
  if (provider.origin === "address") return t("compatible");
  return t(provider.name === "ollama" ? "local" : "needsKey");
}

export function ProviderChoice({ providers, chosen, onChoose }) {
  const option = (provider) => html`
    <label>
      <input type="radio" name="provider" checked=${provider === chosen} onChange=${() => onChoose(provider.name)} />
      <strong>${titleOf(provider.name)}</strong><small>${noteOn(provider)}</small>
    </label>
  `;
  return html`<fieldset class="choices"><legend>${t("provider")}</legend>${providers.map(option)}</fieldset>`;
}

function check(provider, key, address) {
  // With the address left out, a key meant for a server of one's own would go to the vendor.
  const needsAddress = provider.origin === "address" || provider.address !== null;
  if (!address && needsAddress) throw Object.assign(new Error(t("addressMissing")), { field: "base_url" });
  if (!key && !address && !isKeyless(provider)) throw Object.assign(new Error(t("keyMissing")), { field: "api_key" });
}

export function ProviderAccess({ provider, onSaved }) {
  const [key, setKey] = useState("");
  const [address, setAddress] = useState("");
  const [sent, setSent] = useState("");
  const save = useAction(async (access) => {
    if (access) check(provider, access.api_key, access.base_url);
    await api("PUT", `providers/${provider.name}`, access ?? {});
    setKey("");
    setSent(access ? address : "");
    if (!access) setAddress(""); // or a wrong key could not be corrected without typing it again
    await onSaved();
  });
  function submit(event) {
    event.preventDefault();
    if (isSetUp(provider) && !key && (!address || address === sent)) return onSaved();
    save.run({ api_key: key.trim() || undefined, base_url: address.trim() || undefined });
  }
  async function forget() {
    if (await confirm(t("forgetQuestion", { name: titleOf(provider.name) }), { action: t("forget") })) save.run(null);
  }

  if (provider.locked) {
    return html`<${Notice}>${t("lockedHint", { prefix: provider.name.toUpperCase().replaceAll("-", "_") })}<//>`;
  }
  const field = save.error?.field ?? save.error?.message.match(/^(api_key|base_url)\b/)?.[1];
  const errorOf = (name, label) => field === name && save.error.message.replace(name, label);
  const addressHint = provider.address ? "addressSaved" : provider.origin === "address" ? "addressExample" : "addressOptional";
  return html`
    <form class="stack" onSubmit=${submit}>
      <${Notice} tone="warn">${provider.unreadable && t("unreadable")}<//>
      <div class="pair">
        <${Field} label=${t("key")} type="password" autocomplete="new-password" error=${errorOf("api_key", t("key"))}
          hint=${t(provider.has_key ? "keySaved" : isKeyless(provider) ? "keyOptional" : "keyHint")}
          value=${key} onInput=${(event) => setKey(event.target.value)} />
        <${Field} label=${t("address")} inputmode="url" autocomplete="off" error=${errorOf("base_url", t("address"))}
          hint=${t(addressHint, provider)} value=${address} onInput=${(event) => setAddress(event.target.value)} />
      </div>
      <${Notice} tone="bad">${provider.error ?? (!field && save.error?.message)}<//>
      <div class="row">
        <${Button} type="submit" kind=${!isSetUp(provider) && "primary"} busy=${save.busy}>${t("connect")}<//>
        ${(isSetUp(provider) || provider.unreadable) && html`<${Button} kind="quiet" onClick=${forget}>${t("forget")}<//>`}
      </div>
    </form>
  `;
}
