import { api, useLoad } from "../lib/api.js";
import { Button, Card, Empty, Field, html, Notice, Page, useState } from "../lib/ui.js";
import { OwnExport } from "../people/removal.js";
import { MemoryEntry } from "./entry.js";
import { TextForm } from "./form.js";
import { Graph } from "./graph.js";
import { mayChange, needsName, ownScope, pathIn, ScopePicker, whose } from "./scope.js";
import { t } from "./words.js";

const PAGE_SIZE = 50;

async function search(scope, query, pictures) {
  const { results } = await api("POST", "memory/search", { ...whose(scope), query, pictures, limit: PAGE_SIZE });
  return { scope, query, memories: results };
}

async function browse(scope, pageCount) {
  const memories = [];
  let next;
  do {
    const page = await api("GET", pathIn(scope, "documents", { limit: PAGE_SIZE, ...(next && { after: next }) }));
    memories.push(...page.documents);
    next = page.next;
  } while (next && --pageCount);
  return { scope, memories, hasMore: Boolean(next) };
}

function Memories({ found, me, onChange, onMore }) {
  const { memories, query, scope, hasMore } = found;
  const entry = (memory) => html`
    <${MemoryEntry} key="${memory.scope} ${memory.id}" memory=${memory} isForeign=${memory.scope !== scope}
      canChange=${mayChange(me, memory)} onChange=${onChange} />
  `;
  const order = memories.length > 0 && html`<span class="muted fine">${t(query ? "bestFirst" : "oldestFirst")}</span>`;
  return html`
    <${Card} title=${t(query ? "results" : "memories")} actions=${order}>
      ${memories.length
        ? html`<ul class="bare ruled">${memories.map(entry)}</ul>`
        : html`<${Empty} title=${t(query ? "noMatch" : "none")}>${t(query ? "tryOtherWords" : "howToRemember")}<//>`}
      ${hasMore && html`<${Button} onClick=${onMore}>${t("showMore")}<//>`}
    <//>
  `;
}

export default function Memory({ me }) {
  const [{ choice, name }, setOwner] = useState({ choice: ownScope(me), name: "" });
  const [typed, setTyped] = useState("");
  const [asked, setAsked] = useState({ query: "", pictures: false, pageCount: 1 });
  const [isNoting, setNoting] = useState(false);
  const [outcome, setOutcome] = useState();
  const scope = needsName(choice) ? name && choice + name : choice;
  const { data, error, reload } = useLoad(
    () => scope && (asked.query ? search(scope, asked.query, asked.pictures) : browse(scope, asked.pageCount)),
    [scope, asked],
  );
  const found = scope && data?.scope === scope && data; // never one person's memories under another's name

  function ask(query) {
    setTyped(query);
    setOutcome();
    setAsked({ ...asked, query: query.trim(), pageCount: 1 });
  }
  function submit(event) {
    event.preventDefault();
    ask(typed);
  }
  async function changed(what) {
    await reload();
    setOutcome(what);
  }
  async function remember(text) {
    await api("POST", "memory/documents", { ...whose(scope), documents: [{ text, at: new Date().toISOString() }] });
    setNoting(false);
    await changed("remembered");
  }

  const addNote = html`<${Button} disabled=${!scope} onClick=${() => setNoting(true)}>${t("addNote")}<//>`;
  return html`
    <${Page} title=${t("title")} lead=${t("lead")} actions=${[me.user !== null && html`<${OwnExport} user=${me.user} />`, addNote]}>
      <${Card}>
        <form class="toolbar" role="search" onSubmit=${submit}>
          <${ScopePicker} me=${me} choice=${choice} name=${name} onChoice=${(choice) => setOwner({ choice, name: "" })}
            onName=${(name) => setOwner({ choice, name })} />
          <${Field} label=${t("searchFor")} type="search" value=${typed} placeholder=${t("example")}
            onInput=${({ target }) => (target.value ? setTyped(target.value) : ask(""))} />
          <${Button} type="submit" kind="primary">${t("search")}<//>
        </form>
        <label class="check fine">
          <input type="checkbox" checked=${asked.pictures}
            onChange=${({ target }) => setAsked({ ...asked, pictures: target.checked })} />
          ${t("byLooks")}
        </label>
      <//>
      ${isNoting && scope &&
      html`<${Card}><${TextForm} label=${t("note")} onSave=${remember} onCancel=${() => setNoting(false)} /><//>`}
      <${Notice} tone="bad">${error}<//>
      <${Notice} tone="good">${outcome && t(outcome)}<//>
      ${!scope && html`<${Card}><${Empty}>${t("giveName")}<//><//>`}
      ${found &&
      html`
        <div class="memory-columns">
          <${Memories} found=${found} me=${me} onChange=${changed}
            onMore=${() => setAsked({ ...asked, pageCount: asked.pageCount + 1 })} />
          <${Graph} facts=${found.memories.flatMap((memory) => memory.facts)} onChoose=${ask} />
        </div>
      `}
    <//>
  `;
}
