/** Text that a person must judge, such as what a call would send. Nothing in it can hide, or reorder its neighbours. */

import { words } from "./i18n.js";
import { html } from "./ui.js";

// A whole emoji is matched first and left alone, since its joiners and selectors are part of what is seen.
const HIDING =
  /\p{Emoji}\uFE0F?(?:\u200D(?=\p{ExtPict}))?|(\n(?:[ \t]*\n){4,})|(?![\n\t])([\p{C}\p{Zl}\p{Zp}\p{DI}\u2800])/gu;

const t = words({
  unseen: ["An invisible character", "不可见字符"],
  blank: ["{count} blank lines", "{count} 个空行"],
});

const codeOf = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

export function Verbatim({ text }) {
  const parts = [];
  let end = 0;
  for (const { 0: found, 1: gap, 2: unseen, index } of text.matchAll(HIDING)) {
    if (!gap && !unseen) continue;
    parts.push(text.slice(end, index));
    if (gap) parts.push("\n", html`<mark>${t("blank", { count: gap.split("\n").length - 2 })}</mark>`, "\n");
    else parts.push(html`<mark title=${t("unseen")}>${codeOf(unseen)}</mark>`);
    end = index + found.length;
  }
  return html`<bdi class="spelled-out" dir="ltr">${parts}${text.slice(end)}</bdi>`;
}
