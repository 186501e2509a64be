/** A tap must do what the person saw under their finger, though the page moves as soon as it is acted on. */

import { useEffect, useState } from "./ui.js";

const DOUBLE_TAP_MS = 700;
const FINGER_PX = 40;

/** Wraps a click handler. The second half of a double tap is dropped, whatever has come under it by then. */
export const oneTap = (handler) => (first) => {
  function drop(second) {
    if (!second.detail || Math.hypot(second.clientX - first.clientX, second.clientY - first.clientY) > FINGER_PX) return;
    second.preventDefault();
    second.stopPropagation();
  }
  addEventListener("click", drop, { capture: true, signal: AbortSignal.timeout(DOUBLE_TAP_MS) });
  handler();
};

/** False for a moment after `layout` changes, while a tap may have been aimed at what was there before. */
export function useSettled(layout) {
  const [settled, setSettled] = useState();
  useEffect(() => {
    const timer = setTimeout(() => setSettled(layout), DOUBLE_TAP_MS);
    return () => [clearTimeout(timer), setSettled()];
  }, [layout]);
  return settled === layout;
}
