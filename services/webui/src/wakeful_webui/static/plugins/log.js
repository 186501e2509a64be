import { useLoad, useRefresh } from "../lib/api.js";
import { locale } from "../lib/i18n.js";
import { html, Notice, useLayoutEffect, useMemo, useRef } from "../lib/ui.js";
import { t } from "./words.js";

const REFRESH_MS = 2000;
const NEAR_END_PX = 20;

export function Log({ name }) {
  // Whole, since line numbers start again with the kernel.
  const { data, error, reload } = useLoad(`plugins/${name}/logs`);
  const [view, isFollowing] = [useRef(), useRef(true)];
  useRefresh(reload, REFRESH_MS);
  const text = useMemo(() => {
    const clock = new Intl.DateTimeFormat(locale(), { timeStyle: "medium" });
    return data?.lines.map((line) => `${clock.format(new Date(line.at))}  ${line.text}`).join("\n");
  }, [data]);
  useLayoutEffect(() => {
    if (isFollowing.current) view.current?.scrollTo(0, view.current.scrollHeight);
  }, [text]);
  const noteScroll = ({ target }) => {
    isFollowing.current = target.scrollHeight - target.scrollTop - target.clientHeight < NEAR_END_PX;
  };
  return html`
    <section>
      <h3>${t("log")}</h3>
      <${Notice} tone="bad">${error}<//>
      ${text
        ? html`<pre class="plugin-log" role="log" aria-label=${t("log")} tabindex="0" ref=${view} onScroll=${noteScroll}>${text}</pre>`
        : data && html`<p class="muted fine">${t("emptyLog")}</p>`}
    </section>
  `;
}
