/** The older versions of a file, each of which can be put back. */

import { api, useAction, useLoad } from "../lib/api.js";
import { formatTime, locale, words } from "../lib/i18n.js";
import { oneTap } from "../lib/taps.js";
import { Button, confirm, html, Notice, useState } from "../lib/ui.js";
import { Verbatim } from "../lib/verbatim.js";

const t = words({
  none: ["No older version is kept.", "没有保留的历史版本。"],
  until: ["As it was until {time}", "{time} 之前的版本"],
  restore: ["Restore", "恢复"],
  question: ["Restore the version from before {time}?", "恢复 {time} 之前的版本？"],
  kept: ["What the file holds now is kept as an older version.", "文件现在的内容会保留为历史版本。"],
  restored: ["Restored.", "已恢复。"],
});

function formatSize(bytes) {
  const power = bytes < 1e3 ? 0 : bytes < 1e6 ? 1 : 2;
  return `${(bytes / 1000 ** power).toLocaleString(locale(), { maximumFractionDigits: 1 })} ${["B", "kB", "MB"][power]}`;
}

export function Versions({ path }) {
  const { data, error, reload } = useLoad(`versions?${new URLSearchParams({ path })}`);
  const [isRestored, setRestored] = useState(false);
  const restore = useAction(async ({ id, replaced_at }) => {
    setRestored(false);
    const question = t("question", { time: formatTime(replaced_at) });
    if (!(await confirm(question, { action: t("restore"), detail: t("kept"), danger: false }))) return;
    await api("POST", `versions/${encodeURIComponent(id)}/restore`);
    await reload();
    setRestored(true);
  });
  const row = (version) => html`
    <div class="version" key=${version.id}>
      <span>
        ${version.path !== path && html`<code><${Verbatim} text=${version.path} /></code> `}
        ${t("until", { time: formatTime(version.replaced_at) })} · ${formatSize(version.size_bytes)}
      </span>
      <${Button} small busy=${restore.busy} onClick=${oneTap(() => restore.run(version))}>${t("restore")}<//>
    </div>
  `;
  return html`
    <div class="versions">
      ${data?.versions.length === 0 ? t("none") : data?.versions.map(row)}
      <${Notice} tone="good">${isRestored && t("restored")}<//>
      <${Notice} tone="bad">${error ?? restore.error?.message}<//>
    </div>
  `;
}
