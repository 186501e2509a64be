/** The navigation, and the page that the address names: `#/memory` is memory/page.js. */

import { useEvents, useLoad } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Icon } from "../lib/icons.js";
import { Badge, html, Notice, useEffect, useErrorBoundary, useRef, useState } from "../lib/ui.js";
import { Brand, Switches } from "./switches.js";

const PAGES = {
  chat: ["Chat", "对话"],
  scheduler: ["Scheduler", "调度"],
  lists: ["Lists", "清单"],
  memory: ["Memory", "记忆"],
  plugins: ["Plugins", "插件"],
  people: ["People", "成员"],
  usage: ["Usage", "用量"],
  settings: ["Settings", "设置"],
};
const GUESTS_PAGES = ["chat", "lists", "memory", "approvals"];

const t = words({
  ...PAGES,
  approvals: ["Approvals", "批准"],
  waiting: ["Questions waiting: {count}", "{count} 个请求等待答复"],
  dropped: ["The connection was lost. Reconnecting…", "连接已断开，正在重连…"],
  broken: ["This page failed. Reload to try again. {cause}", "此页面出错，请刷新重试。{cause}"],
});

function LazyPage({ name, me }) {
  const { data, error } = useLoad(() => import(`../${name}/page.js`));
  const [crash] = useErrorBoundary(console.error);
  const cause = error ?? crash?.message;
  if (cause) return html`<${Notice} tone="bad">${t("broken", { cause })}<//>`;
  return data && html`<${data.default} me=${me} />`;
}

/** Marks the way to Chat while questions wait there. */
function Waiting({ me }) {
  const { data, reload } = useLoad("approvals");
  const own = data?.pending.filter((approval) => approval.approver === me.user) ?? [];
  useEvents(({ type, id }) => {
    if (["open", "notice"].includes(type) || (type !== "delta" && own.some((each) => each.message_id === id))) reload();
  });
  const label = t("waiting", { count: own.length });
  return own.length > 0 && html`<${Badge} tone="warn" role="status" aria-label=${label} title=${label}>${own.length}<//>`;
}

export function Frame({ me, onSignOut }) {
  const names = me.user === null ? Object.keys(PAGES) : GUESTS_PAGES;
  const current = names.find((name) => name === location.hash.match(/^#\/?(\w+)/)?.[1]) ?? "chat";
  const [isDropped, setDropped] = useState(false);
  useEvents(({ type }) => setDropped(type === "closed"));
  useEffect(() => {
    document.title = `${t(current)} · Wakeful`;
  });
  const addresses = useRef({}).current; // so that the way back to Chat leads to the topic that was open
  addresses[current] = location.hash.startsWith(`#/${current}/`) ? location.hash : null;
  const link = (name) => html`
    <a href=${addresses[name] ?? `#/${name}`} aria-current=${name === current ? "page" : undefined}>
      <${Icon} name=${name} />${t(name)}${name === "chat" && name !== current && html`<${Waiting} me=${me} />`}
    </a>
  `;
  return html`
    <div class="shell">
      <${Brand} />
      <nav>${names.map(link)}</nav>
      <main>
        <${Notice} tone="warn">${isDropped && t("dropped")}<//>
        <${LazyPage} key=${current} name=${current} me=${me} />
      </main>
      <${Switches} onSignOut=${onSignOut} />
    </div>
  `;
}
