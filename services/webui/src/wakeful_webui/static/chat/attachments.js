/** A message holds a file by a line such as `[image/png 0123456789abcdef]`. */

import { upload } from "../lib/api.js";
import { words } from "../lib/i18n.js";
import { Icon } from "../lib/icons.js";
import { html, useState } from "../lib/ui.js";

const REFERENCE_LINE = /^\[([\w.+-]+\/[\w.+-]+) [0-9a-f]{16}\]$/gm;
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
const LIMIT_MIB = 50;

const t = words({ tooLarge: ["It is over the limit of {limit} MiB.", "超过了 {limit} MiB 的上限。"] });

const names = new Map(); // by reference, for the files sent from this tab, until the transcript has them

/** Gives `{text, files}`, where the text is without its references. */
export function splitOffFiles(text) {
  const files = [...text.matchAll(REFERENCE_LINE)].map(([reference, mime]) => ({ reference, mime }));
  return { text: text.replace(REFERENCE_LINE, "").trimEnd(), files };
}

export async function attach(file) {
  // The server would hang up in mid-upload, and the browser could not read why.
  if (file.size > LIMIT_MIB * 2 ** 20) throw new Error(t("tooLarge", { limit: LIMIT_MIB }));
  const { reference } = await upload(`attachments?name=${encodeURIComponent(file.name)}`, file);
  names.set(reference, file.name);
  return reference;
}

function Attachment({ reference, mime, name, isStored }) {
  const digest = reference.slice(-17, -1);
  const [failedWhile, setFailedWhile] = useState(null); // a picture is tried again once its message is stored
  const url = `api/v1/memory/media/${digest}`;
  if (PICTURE.test(mime) && failedWhile !== isStored) {
    return html`
      <a href=${url} target="_blank"><img src=${url} alt=${name ?? mime} onError=${() => setFailedWhile(isStored)} /></a>
    `;
  }
  return html`<a class="chip" href=${url} download=${name ?? digest}><${Icon} name="file" /><span>${name ?? mime}</span></a>`;
}

/** `named` are the transcript's files, which have their names. */
export function Attachments({ files, named, isStored }) {
  const nameOf = ({ reference }) => named.find((each) => each.reference === reference)?.name ?? names.get(reference);
  const attachment = (file) => html`<${Attachment} ...${file} name=${nameOf(file)} isStored=${isStored} />`;
  return files.length > 0 && html`<div class="attachments">${files.map(attachment)}</div>`;
}
