import { locale } from "../lib/i18n.js";
import { t } from "./words.js";

/** In words, which calls an answer covers. */
export function coverageOf({ kind, places, after_outside }) {
  const covered = t(`covers_${kind}`, { places: new Intl.ListFormat(locale()).format(places) });
  return t(after_outside ? "evenAfterOutside" : "sentence", { covered });
}
