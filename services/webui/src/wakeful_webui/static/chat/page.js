import { api, useLoad } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Icon } from "../lib/icons.js";
import { Button, classes, html, useEffect, useState } from "../lib/ui.js";
import { FirstRun } from "../settings/first-run.js";
import { isSameTopic, queryFor } from "./conversation.js";
import { Room } from "./room.js";
import { Search } from "./search.js";
import { Activity, titleOf, TopicList, topicInAddress, useTopics } from "./topics.js";

const t = words({
  topics: ["Topics", "话题"],
  search: ["Search", "搜索"],
  export: ["Export this chat", "导出此对话"],
});

function Chats({ me }) {
  const topic = topicInAddress();
  const topics = useTopics(me, topic);
  const [panel, setPanel] = useState(null); // what covers the conversation: "search", or on a narrow screen "topics"
  const toggle = (name) => () => setPanel(panel === name ? null : name);
  const elsewhere = ["unread", "working"].find((kind) => topics.names.some((name) => topics.activityIn(name) === kind));
  useEffect(() => setPanel(null), [topic]);
  return html`
    <div class=${classes("chats", panel && `shows-${panel}`)}>
      <header>
        <${Button} kind="quiet" class="topics-toggle" aria-expanded=${panel === "topics"} aria-controls="topics"
          onClick=${toggle("topics")}><${Icon} name="list" />${t("topics")}<${Activity} kind=${elsewhere} /><//>
        <h1><bdi>${titleOf(topics.names.find((name) => isSameTopic(name, topic)))}</bdi></h1>
        <${Button} kind="quiet" class="square" title=${t("search")} aria-label=${t("search")}
          aria-expanded=${panel === "search"} onClick=${toggle("search")}><${Icon} name="search" /><//>
        <a class="button quiet square" href="api/v1/history/export?${queryFor(topic)}" download title=${t("export")}
          aria-label=${t("export")}><${Icon} name="download" /></a>
      </header>
      <${TopicList} topics=${topics} current=${topic} onPicked=${() => setPanel(null)} />
      <${Room} key=${`/${topic ?? ""}`} me=${me} topic=${topic} />
      ${panel === "search" && html`<${Search} me=${me} topic=${topic} onClose=${() => setPanel(null)} />`}
    </div>
  `;
}

export default function Chat({ me }) {
  const lacksModel = useLoad(async () => me.user === null && (await api("GET", "roles")).roles.main.length === 0);
  if (lacksModel.loading) return null;
  return lacksModel.data ? html`<${FirstRun} onDone=${lacksModel.reload} />` : html`<${Chats} me=${me} />`;
}
