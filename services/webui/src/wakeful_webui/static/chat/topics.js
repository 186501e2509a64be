/** A person's topics: the list beside the chat, and the address that says which one is open. */

import { api, useAction, useEvents, useLoad, useThrottled } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Icon } from "../lib/icons.js";
import { keepPreference, preference } from "../lib/preferences.js";
import { Button, classes, confirm, Field, html, Notice, useEffect, useRef, useState } from "../lib/ui.js";
import { isInChatOf, isOpen, isSameTopic, queryFor } from "./conversation.js";

const t = words({
  topics: ["Topics", "话题"],
  main: ["Main chat", "主对话"],
  new: ["New topic", "新话题"],
  name: ["Topic name", "话题名称"],
  cancel: ["Cancel", "取消"],
  start: ["Start", "开始"],
  working: ["Working", "处理中"],
  unread: ["New messages", "有新消息"],
  delete: ["Delete", "删除"],
  deleteNamed: ["Delete the topic {name}", "删除话题 {name}"],
  question: ["Delete the topic “{name}”?", "删除话题“{name}”？"],
  detail: [
    "Its tasks are stopped and its messages are erased for good. What is already in long-term memory stays there.",
    "其中的任务将被停止，消息将被永久清除。已存入长期记忆的内容会保留。",
  ],
});

export const titleOf = (topic) => topic ?? t("main");
export const addressOf = (topic) => (topic === null ? "#/chat" : `#/chat/${encodeURIComponent(topic)}`);

/** Null for the main chat. */
export function topicInAddress() {
  const name = location.hash.match(/^#\/?chat\/(.+)/)?.[1] ?? null;
  try {
    return name && decodeURIComponent(name);
  } catch {
    return name; // typed by hand, with a bare percent sign
  }
}

/** The topics in which something has come since they were last open. The browser keeps a time, and no names. */
function useUnread(me, current, topics) {
  const [unread, setUnread] = useState([]);
  const note = (names) => setUnread((all) => [...new Set([...all, ...names])].filter((name) => !isSameTopic(name, current)));
  const key = `topics-read.${me.user ?? ""}`;
  const noted = useRef(preference(key));
  useEffect(() => {
    if (!topics) return;
    note(noted.current ? topics.filter((each) => Date.parse(each.used_at) > noted.current).map((each) => each.name) : []);
    noted.current = String(topics.length && Date.parse(topics[0].used_at));
  }, [topics, current]);
  useEffect(() => void (noted.current && unread.length === 0 && keepPreference(key, noted.current)), [unread]);
  return [unread, note];
}

/** Gives `{names, activityIn, error, reload}`. `names` starts with null, and has the open topic even before its first use. */
export function useTopics(me, current) {
  const { data, error, reload } = useLoad("topics");
  const [unread, noteUnread] = useUnread(me, current, data?.topics);
  const [openInMain, setOpenInMain] = useState([]); // ids, since the list leaves the main chat out
  const reloadSoon = useThrottled(reload);
  useEvents((event) => {
    if (event.type === "open") {
      setOpenInMain([]);
      reloadSoon();
    }
    if (event.type !== "message" || !isInChatOf(me.user, event)) return;
    if (event.topic) reloadSoon();
    else setOpenInMain((ids) => [...ids.filter((id) => id !== event.id), ...(isOpen(event) ? [event.id] : [])]);
    if (["done", "failed"].includes(event.status)) noteUnread([event.topic ?? null]);
  });

  const counts = new Map([[null, openInMain.length], ...(data?.topics.map((each) => [each.name, each.open_messages]) ?? [])]);
  const names = [...counts.keys()];
  if (!names.some((name) => isSameTopic(name, current))) names.splice(1, 0, current);
  const activityIn = (name) => !isSameTopic(name, current) && (counts.get(name) ? "working" : unread.includes(name) && "unread");
  return { names, activityIn, error, reload };
}

export const Activity = ({ kind }) =>
  kind && html`<span class=${classes("activity", kind)} role="img" aria-label=${t(kind)} title=${t(kind)} />`;

function NewTopic({ onPicked }) {
  const [name, setName] = useState(null);
  const form = useRef();
  const start = useAction(async () => {
    await api("GET", `history?${queryFor(name.trim())}`); // which refuses a name that no topic can have
    location.hash = addressOf(name.trim());
    setName(null);
    onPicked();
  });
  useEffect(() => form.current?.querySelector("input").focus(), [name === null]);
  if (name === null) return html`<${Button} kind="quiet" onClick=${() => setName("")}><${Icon} name="add" />${t("new")}<//>`;
  return html`
    <form ref=${form} class="spaced" onSubmit=${(event) => [event.preventDefault(), start.run()]}
      onKeyDown=${(event) => event.key === "Escape" && !event.isComposing && setName(null)}>
      <${Field} label=${t("name")} value=${name} error=${start.error} onInput=${(event) => setName(event.target.value)} />
      <div class="row end">
        <${Button} small onClick=${() => setName(null)}>${t("cancel")}<//>
        <${Button} type="submit" kind="primary" small busy=${start.busy} disabled=${!name.trim()}>${t("start")}<//>
      </div>
    </form>
  `;
}

export function TopicList({ topics, current, onPicked }) {
  const remove = useAction(async (name) => {
    if (!(await confirm(t("question", { name }), { action: t("delete"), detail: t("detail") }))) return;
    await api("DELETE", `topics/${encodeURIComponent(name)}`).catch((error) => {
      if (error.status !== 404) throw error; // one that was never used is not there to delete
    });
    location.replace(addressOf(null));
    await topics.reload();
  });
  function row(name) {
    const isCurrent = isSameTopic(name, current);
    return html`
      <li key=${name} class=${classes(isCurrent && "current")}>
        <a href=${addressOf(name)} title=${name} aria-current=${isCurrent || undefined} onClick=${onPicked}>
          <bdi>${titleOf(name)}</bdi><${Activity} kind=${topics.activityIn(name)} />
        </a>
        ${isCurrent && name !== null &&
        html`<${Button} kind="quiet" small title=${t("deleteNamed", { name })} aria-label=${t("deleteNamed", { name })}
          busy=${remove.busy} onClick=${() => remove.run(name)}><${Icon} name="delete" /><//>`}
      </li>
    `;
  }
  return html`
    <section id="topics" class="topics" aria-label=${t("topics")}>
      <${NewTopic} onPicked=${onPicked} />
      <${Notice} tone="bad">${topics.error ?? remove.error?.message}<//>
      <ul class="bare">${topics.names.map(row)}</ul>
    </section>
  `;
}
