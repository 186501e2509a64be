import { api, useAction } from "../lib/api.js";
import { Badge, Button, Card, confirm, Field, html, Notice, useState } from "../lib/ui.js";
import { t } from "./words.js";

export const pathOf = ({ channel, account }) => `channels/${channel}/accounts/${encodeURIComponent(account)}`;

function Stranger({ stranger, onChange }) {
  const [name, setName] = useState("");
  const pair = useAction(async (holder) => {
    if (holder?.user === "") throw new Error(t("giveName"));
    await api(holder ? "PUT" : "DELETE", pathOf(stranger), holder);
    await onChange();
  });
  function asGuest(event) {
    event.preventDefault();
    pair.run({ user: name.trim() });
  }
  async function asOwner() {
    const details = { action: t("itIsMe"), detail: t("ownerDetail") };
    if (await confirm(t("ownerQuestion", stranger), details)) pair.run({ owner: true });
  }
  return html`
    <li class="spaced">
      <p><b>${stranger.account}</b> <${Badge}>${stranger.channel}<//></p>
      <form class="toolbar" onSubmit=${asGuest}>
        <${Field} label=${t("guestName")} list="guests" value=${name} error=${pair.error}
          onInput=${(event) => setName(event.target.value)} />
        <${Button} type="submit" kind="primary" busy=${pair.busy}>${t("pair")}<//>
        <${Button} onClick=${asOwner}>${t("itIsMe")}<//>
        <${Button} kind="quiet" onClick=${() => pair.run()}>${t("dismiss")}<//>
        <${Button} kind="quiet" onClick=${() => pair.run({ blocked: true })}>${t("block")}<//>
      </form>
    </li>
  `;
}

function Blocked({ accounts, onChange }) {
  const unblock = useAction((account) => api("DELETE", pathOf(account)).then(onChange));
  const row = (account) => html`
    <li class="row" key=${pathOf(account)}>
      <${Badge}>${account.channel}<//><span>${account.account}</span>
      <${Button} small kind="quiet" onClick=${() => unblock.run(account)}>${t("unblock")}<//>
    </li>
  `;
  return html`
    <details class="guest-tools fine">
      <summary>${t("blockedCount", { count: accounts.length })}</summary>
      <ul class="bare">${accounts.map(row)}</ul>
      <${Notice} tone="bad">${unblock.error?.message}<//>
    </details>
  `;
}

export function Strangers({ strangers, blocked, people, onChange }) {
  const row = (stranger) => html`<${Stranger} key=${pathOf(stranger)} stranger=${stranger} onChange=${onChange} />`;
  return html`
    <${Card} title=${t("strangers")}>
      <p class="muted fine">${t(strangers.length ? "strangersLead" : "noStrangers")}</p>
      ${strangers.length > 0 && html`<ul class="bare ruled">${strangers.map(row)}</ul>`}
      ${blocked.length > 0 && html`<${Blocked} accounts=${blocked} onChange=${onChange} />`}
      <datalist id="guests">${people.map(({ user }) => user !== null && html`<option value=${user} />`)}</datalist>
    <//>
  `;
}
