// Whose memory is meant. A scope is "owner", "household", "person:NAME" or "group:NAME", as the API gives it.

import { useLoad } from "../lib/api.js";
import { Field, html } from "../lib/ui.js";
import { t } from "./words.js";

export const ANY_GROUP = "group:";
export const ANY_GUEST = "person:";

export const ownScope = (me) => (me.user === null ? "owner" : ANY_GUEST + me.user);

export const mayChange = (me, { scope, id, speaker }) =>
  me.user === null || scope === ownScope(me) || (id.startsWith("note-") && speaker === me.user);

/** The fields by which a request names a scope. */
export function whose(scope) {
  if (scope.startsWith(ANY_GROUP)) return { group: scope.slice(ANY_GROUP.length) };
  if (scope.startsWith(ANY_GUEST)) return { user: scope.slice(ANY_GUEST.length) };
  return scope === "household" ? { shared: true } : {};
}

export const pathIn = (scope, path, query) => `memory/${path}?${new URLSearchParams({ ...whose(scope), ...query })}`;

export const needsName = (choice) => choice === ANY_GROUP || choice === ANY_GUEST;

export function ScopePicker({ me, choice, name, onChoice, onName }) {
  const isOwner = me.user === null;
  const guests = useLoad(isOwner ? "people" : async () => null).data?.people.filter(({ user }) => user !== null) ?? [];
  return html`
    <${Field} label=${t("whose")}>
      <select value=${choice} onChange=${(event) => onChoice(event.target.value)}>
        <option value=${ownScope(me)}>${t("mine")}</option>
        <option value="household">${t("household")}</option>
        ${guests.map(({ user }) => html`<option value=${ANY_GUEST + user}>${user}</option>`)}
        ${isOwner && html`<option value=${ANY_GUEST}>${t("anyGuest")}</option>`}
        ${isOwner && html`<option value=${ANY_GROUP}>${t("anyGroup")}</option>`}
      </select>
    <//>
    ${needsName(choice) &&
    html`<${Field} key=${choice} label=${t(choice === ANY_GROUP ? "groupName" : "guestName")} defaultValue=${name}
      onChange=${(event) => onName(event.target.value.trim())} />`}
  `;
}
