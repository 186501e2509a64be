import { api, useAction } from "../lib/api.js";
import { Badge, Button, Card, confirm, Field, html, Notice, useState } from "../lib/ui.js";
import { ClientToken, Copyable } from "./tokens.js";
import { Jobs } from "./jobs.js";
import { pathOf } from "./pairing.js";
import { Removal } from "./removal.js";
import { Tools } from "./tools.js";
import { t } from "./words.js";

const signInOf = (user) => `people/${encodeURIComponent(user)}/sign-in`;

function Member({ person, tools, jobs, link, onIssue, onChange }) {
  const { user, accounts, has_sign_in: hasSignIn } = person;
  const act = useAction((action) => action());
  const remove = (path, question, details) => async () => {
    if (await confirm(question, details)) await api("DELETE", path).then(onChange);
  };
  const revoke = remove(signInOf(user), t("revokeQuestion", { user }), { action: t("revoke"), detail: t("revokeDetail") });
  function accountRow(account) {
    const unpair = remove(pathOf(account), t("unpairQuestion", account), { action: t("unpair"), detail: t("unpairDetail") });
    return html`
      <li class="row fine" key=${pathOf(account)}>
        <${Badge}>${account.channel}<//><span>${account.account}</span>
        <${Button} small kind="quiet" onClick=${() => act.run(unpair)}>${t("unpair")}<//>
      </li>
    `;
  }
  const name = user ?? t("owner");
  const isActive = !person.is_being_removed;
  return html`
    <li class="member" aria-label=${name}>
      <span class="avatar" aria-hidden="true">${[...name][0].toUpperCase()}</span>
      <div class="spaced">
        <div class="row">
          <b>${name}</b>
          <${Badge} tone=${user === null && "accent"}>${t(user === null ? "you" : "guest")}<//>
          ${hasSignIn && html`<${Badge} tone="good">${t("canSignIn")}<//>`}
          ${!isActive && html`<${Badge} tone="warn">${t("beingRemoved")}<//>`}
          ${user !== null &&
          isActive &&
          html`
            <span class="row pushed">
              <${Button} small onClick=${() => act.run(() => onIssue(user))}>${t(hasSignIn ? "newLink" : "makeLink")}<//>
              ${hasSignIn && html`<${Button} small onClick=${() => act.run(revoke)}>${t("revokeLink")}<//>`}
            </span>
          `}
        </div>
        ${accounts.length
          ? html`<ul class="bare">${accounts.map(accountRow)}</ul>`
          : html`<p class="muted fine">${t("noAccounts")}</p>`}
        ${user !== null && isActive && html`<${Tools} person=${person} tools=${tools} onChange=${onChange} />`}
        ${user !== null && isActive && html`<${Jobs} jobs=${jobs} onChange=${onChange} />`}
        ${hasSignIn && link && html`<${Copyable} label=${t("linkFor", { user })} hint=${t("shownOnce")} value=${link} />`}
        ${isActive && html`<${ClientToken} person=${person} onChange=${onChange} />`}
        ${user !== null && html`<${Removal} person=${person} onChange=${onChange} />`}
        <${Notice} tone="bad">${act.error?.message}<//>
      </div>
    </li>
  `;
}

export function Members({ people, tools, jobs, onChange }) {
  const [links, setLinks] = useState(new Map());
  const [name, setName] = useState("");
  async function issue(user) {
    const isReplacing = people.some((person) => person.user === user && person.has_sign_in);
    const details = { action: t("newLink"), detail: t("signedOut") };
    if (isReplacing && !(await confirm(t("replaceQuestion", { user }), details))) return;
    const issued = await api("POST", signInOf(user));
    setLinks((old) => new Map(old).set(issued.user, issued.link));
    await onChange();
  }
  const invite = useAction(async (event) => {
    event.preventDefault();
    if (!name.trim()) throw new Error(t("giveName"));
    const { user, has_data: hasData } = await api("GET", `guest-name?${new URLSearchParams({ name: name.trim() })}`);
    if (hasData && !(await confirm(t("usedQuestion", { user }), { action: t("samePerson"), detail: t("usedDetail") }))) return;
    await issue(user);
    setName("");
  });
  const row = (person) => html`
    <${Member} key=${person.user} person=${person} tools=${tools} link=${links.get(person.user)} onIssue=${issue}
      jobs=${jobs.filter((job) => job.user === person.user && job.state !== "finished")} onChange=${onChange} />
  `;
  return html`
    <${Card} title=${t("members")}>
      <ul class="bare ruled">
        ${people.map(row)}
        <li key=${0}>
          <form class="toolbar" onSubmit=${invite.run}>
            <${Field} label=${t("newGuest")} value=${name} error=${invite.error}
              onInput=${(event) => setName(event.target.value)} />
            <${Button} type="submit" busy=${invite.busy}>${t("invite")}<//>
          </form>
        </li>
      </ul>
    <//>
  `;
}
