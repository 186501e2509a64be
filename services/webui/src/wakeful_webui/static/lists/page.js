/** The household's shared lists, which the bundled plugin `lists` keeps. */

import { api, useAction, useLoad, useRefresh } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Button, Card, confirm, Field, html, Notice, Page, useState } from "../lib/ui.js";

const PATH = "../../plugins/lists/";
const REFRESH_MS = 3000; // another person's edit makes no event
const SHOPPING = "shopping";

const t = words({
  title: ["Lists", "清单"],
  lead: ["Everyone in the household shares these, here and in chat.", "全家共用这些清单，在这里或对话中都能修改。"],
  shopping: ["Shopping", "购物"],
  item: ["New item", "新条目"],
  add: ["Add", "添加"],
  another: ["Start another list", "新建清单"],
  name: ["Name of the list", "清单名称"],
  delete: ["Delete the list", "删除清单"],
  deleteQuestion: ["Delete “{name}” for everyone?", "要为所有人删除“{name}”吗？"],
});

function useEdit(onChange) {
  return useAction(async (action, list, items, onDone) => {
    await api("POST", PATH, { action, list, items });
    onDone?.();
    await onChange();
  });
}

/** With no `list`, it asks for a name too. */
function Adder({ list, onChange }) {
  const [name, setName] = useState("");
  const [text, setText] = useState("");
  const edit = useEdit(onChange);
  function submit(event) {
    event.preventDefault();
    edit.run("add", list ?? name, [text], () => {
      setText((now) => (now === text ? "" : now)); // they may be typing the next one
      setName("");
    });
  }
  return html`
    <form class="toolbar" onSubmit=${submit}>
      ${!list && html`<${Field} label=${t("name")} required value=${name} onInput=${({ target }) => setName(target.value)} />`}
      <${Field} label=${t("item")} required value=${text} error=${edit.error} onInput=${({ target }) => setText(target.value)} />
      <${Button} type="submit" kind="primary">${t("add")}<//>
    </form>
  `;
}

function List({ name, items, ticked, onChange }) {
  const edit = useEdit(onChange);
  const title = name === SHOPPING ? t("shopping") : name;
  const row = (isTicked) => (text) => html`
    <li key="${isTicked} ${text}">
      <label class="check">
        <input type="checkbox" checked=${isTicked} onChange=${() => edit.run(isTicked ? "add" : "tick", name, [text])} />
        ${isTicked ? html`<s class="muted">${text}</s>` : text}
      </label>
    </li>
  `;
  async function remove() {
    if (await confirm(t("deleteQuestion", { name: title }), { action: t("delete") })) edit.run("delete", name, []);
  }
  const rows = [...items.map(row(false)), ...[...ticked].reverse().map(row(true))];
  const actions = rows.length > 0 && html`<${Button} small kind="quiet" onClick=${remove}>${t("delete")}<//>`;
  return html`
    <${Card} title=${title} actions=${actions}>
      <${Adder} list=${name} onChange=${onChange} />
      <${Notice} tone="bad">${edit.error?.message}<//>
      <ul class="bare spaced">${rows}</ul>
    <//>
  `;
}

export default function Lists() {
  const { data, error, reload } = useLoad(PATH);
  useRefresh(reload, REFRESH_MS);
  const shopping = data?.lists.find(({ name }) => name === SHOPPING) ?? { name: SHOPPING, items: [], ticked: [] };
  const list = (each) => html`<${List} key=${each.name} ...${each} onChange=${reload} />`;
  return html`
    <${Page} title=${t("title")} lead=${t("lead")}>
      <${Notice} tone="bad">${error}<//>
      ${data &&
      html`
        <div class="halves">
          ${[shopping, ...data.lists.filter((each) => each !== shopping)].map(list)}
          <${Card} title=${t("another")}><${Adder} onChange=${reload} /><//>
        </div>
      `}
    <//>
  `;
}
