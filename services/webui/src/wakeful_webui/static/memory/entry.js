import { api, useAction } from "../lib/api.js";
import { formatTime, locale } from "../lib/i18n.js";
import { Badge, Button, confirm, html, Notice, useState } from "../lib/ui.js";
import { TextForm } from "./form.js";
import { isSuperseded } from "./network.js";
import { pathIn, whose } from "./scope.js";
import { t } from "./words.js";

const MEDIA_REFERENCE = /\[([\w.+-]{1,60}\/[\w.+-]{1,100}) ([0-9a-f]{16})\]/g;
const SHOWN_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const TIER_TONES = { context: "warn", document: "accent", graph: "good" };
const EXCERPT_CHARS = 500;

function Media({ memory }) {
  const item = ([, mime, digest]) => {
    const url = `api/v1/${pathIn(memory.scope, `media/${digest}`)}`;
    return SHOWN_TYPES.includes(mime)
      ? html`<a href=${url} target="_blank"><img src=${url} loading="lazy" alt=${memory.source ?? t("picture")} /></a>`
      : html`<a href=${url} download=${memory.source ?? digest}>${t("download", { mime })}</a>`;
  };
  const references = [...memory.text.matchAll(MEDIA_REFERENCE)];
  return references.length > 0 && html`<div class="row memory-media">${references.map(item)}</div>`;
}

function Words({ text }) {
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && text.length > EXCERPT_CHARS;
  return html`
    <p class="verbatim">
      ${isCut ? `${text.slice(0, EXCERPT_CHARS)}… ` : text}
      ${isCut && html`<${Button} small kind="quiet" onClick=${() => setWhole(true)}>${t("readAll")}<//>`}
    </p>
  `;
}

function Fact({ fact }) {
  const statement = html`<b>${fact.subject}</b> ${fact.relation.replaceAll("_", " ")} <b>${fact.object}</b>`;
  if (!isSuperseded(fact)) return html`<li>${statement}</li>`;
  const date = new Date(fact.until).toLocaleDateString(locale(), { dateStyle: "medium" });
  return html`<li><s>${statement}</s> <${Badge} tone="warn">${t("superseded", { date })}<//></li>`;
}

export function MemoryEntry({ memory, isForeign, canChange, onChange }) {
  const [isCorrecting, setCorrecting] = useState(false);
  const path = `documents/${encodeURIComponent(memory.id)}`;
  const text = memory.text.replace(MEDIA_REFERENCE, "").trim();
  const forget = useAction(async () => {
    const detail = t("forgetDetail", { text: text.slice(0, 160) });
    if (!(await confirm(t("forgetQuestion"), { action: t("forget"), detail }))) return;
    await api("DELETE", pathIn(memory.scope, path));
    await onChange("forgotten");
  });
  async function correct(text) {
    await api("PUT", `memory/${path}`, { ...whose(memory.scope), text });
    await onChange("corrected");
    setCorrecting(false);
  }

  const speaker = memory.speaker ?? (memory.role !== "user" && t(memory.role));
  const source = memory.source ?? memory.scene;
  const about = [memory.at && formatTime(memory.at), speaker, source && t("from", { source })];
  return html`
    <li class="memory">
      ${isCorrecting
        ? html`<${TextForm} label=${t("correction")} initial=${memory.text} onSave=${correct}
            onCancel=${() => setCorrecting(false)} />`
        : html`<${Words} text=${text} />`}
      <${Media} memory=${memory} />
      ${memory.facts.length > 0 &&
      html`<ul class="bare facts fine">${memory.facts.map((fact) => html`<${Fact} fact=${fact} />`)}</ul>`}
      <div class="row muted fine">
        <${Badge} tone=${TIER_TONES[memory.tier]}>${t(memory.tier)}<//>
        ${isForeign && html`<${Badge}>${t(memory.scope)}<//>`}
        <span>${about.filter(Boolean).join(" · ")}</span>
        ${canChange && !isCorrecting &&
        html`
          <span class="pushed">
            <${Button} small kind="quiet" onClick=${() => setCorrecting(true)}>${t("correct")}<//>
            <${Button} small kind="quiet" onClick=${forget.run}>${t("forget")}<//>
          </span>
        `}
      </div>
      <${Notice} tone="bad">${forget.error?.message}<//>
    </li>
  `;
}
