/** Finds what was said, in the open topic or in all. The newest comes first. */

import { api, useAction } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Button, Empty, html, Notice, useEffect, useRef, useState } from "../lib/ui.js";
import { queryFor } from "./conversation.js";
import { Exchange } from "./exchange.js";
import { addressOf, titleOf } from "./topics.js";

const t = words({
  search: ["Search the chat", "搜索对话"],
  find: ["Find", "查找"],
  everywhere: ["In all topics", "在所有话题中"],
  close: ["Back to the chat", "返回对话"],
  nothing: ["No message has all of those words.", "没有消息包含所有这些词。"],
  more: ["Show older results", "显示更早的结果"],
});

export function Search({ me, topic, onClose }) {
  const [found, setFound] = useState(null); // {query, entries, hasMore}
  const box = useRef();
  const search = useAction(async (query, newer = []) => {
    const page = await api("GET", `history/search?${queryFor(topic, { ...query, before_key: newer.at(-1)?.key })}`);
    setFound({ query, entries: [...newer, ...page.messages.toReversed()], hasMore: page.has_more });
  });
  useEffect(() => box.current.focus(), []);
  function submit(event) {
    event.preventDefault();
    const query = Object.fromEntries(new FormData(box.current.form));
    if (query.q.trim()) search.run(query);
  }
  const result = (entry) => html`
    <div class="spaced" key=${entry.key}>
      <a class="divider" href=${addressOf(entry.topic)} onClick=${onClose}><bdi>${titleOf(entry.topic)}</bdi></a>
      <${Exchange} entry=${entry} isOwner=${me.user === null} />
    </div>
  `;
  return html`
    <section class="search" aria-label=${t("search")} onKeyDown=${(event) => event.key === "Escape" && !event.isComposing && onClose()}>
      <div class="log">
        <form class="row" role="search" onSubmit=${submit}>
          <input ref=${box} class="grown" type="search" name="q" maxlength="200" aria-label=${t("search")} placeholder=${t("search")} />
          <${Button} type="submit" kind="primary" busy=${search.busy}>${t("find")}<//>
          <label class="check">
            <input type="checkbox" name="all_topics" value="true" onChange=${submit} />${t("everywhere")}
          </label>
          <${Button} kind="quiet" class="pushed" onClick=${onClose}>${t("close")}<//>
        </form>
        <${Notice} tone="bad">${search.error?.message}<//>
        ${found?.entries.length === 0 && html`<${Empty}>${t("nothing")}<//>`}
        ${found?.entries.map(result)}
        ${found?.hasMore &&
        html`<${Button} small busy=${search.busy} onClick=${() => search.run(found.query, found.entries)}>${t("more")}<//>`}
      </div>
    </section>
  `;
}
