import { html, useLayoutEffect, useRef, useState } from "../lib/ui.js";
import { dayName } from "./figures.js";

const [HEIGHT, TOP, BOTTOM, RIGHT] = [220, 12, 194, 14];
const DIGIT_PX = 7;
const LABEL_ROOM_PX = 72;
const BAR_LIMIT_PX = 44;

/** Round values from zero to just past `peak`. */
function ticksUpTo(peak) {
  const unit = 10 ** Math.floor(Math.log10(peak / 4));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit * 4 >= peak);
  return Array.from({ length: Math.ceil(peak / step) + 1 }, (_, place) => place * step);
}

/** Drawn at its true size, so that the labels stay legible on a phone. */
function useWidth(element) {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(contentRect.width));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return width;
}

/** Stacked bars by day. A series is `{name, of(day)}`, and `limit` is `{name, value}`. */
export function Plot({ label, days, series, format, limit }) {
  const figure = useRef();
  const width = useWidth(figure);
  const peak = Math.max(...days.map((day) => series.reduce((total, each) => total + each.of(day), 0)));
  const isLimitNear = limit && (!peak || limit.value <= peak * 10); // a far one would flatten the bars
  const ticks = ticksUpTo(Math.max(peak, isLimitNear ? limit.value : 0) || 1);
  const y = (value) => BOTTOM - (value / ticks.at(-1)) * (BOTTOM - TOP);
  const left = 16 + DIGIT_PX * Math.max(...ticks.map((tick) => format(tick).length));
  const slot = (width - left - RIGHT) / days.length;
  const barWidth = Math.min(slot * 0.72, BAR_LIMIT_PX);

  const gridLine = (tick) => html`
    <line class="grid" x1=${left} x2=${width} y1=${y(tick)} y2=${y(tick)} />
    <text x=${left - 8} y=${y(tick) + 4} text-anchor="end">${format(tick)}</text>
  `;
  function column(day, place) {
    const middle = left + slot * (place + 0.5);
    let stacked = 0;
    const bar = ({ name, of }, colour) =>
      of(day) > 0 &&
      html`
        <rect class="series-${colour}" x=${middle - barWidth / 2} y=${y((stacked += of(day)))} width=${barWidth}
          height=${BOTTOM - y(of(day))}><title>${dayName(day.day)} · ${name}: ${format(of(day))}</title></rect>
      `;
    const isLabelled = (days.length - 1 - place) % Math.ceil(LABEL_ROOM_PX / slot) === 0;
    const name = html`<text x=${middle} y=${HEIGHT - 6} text-anchor="middle">${dayName(day.day)}</text>`;
    return [series.map(bar), isLabelled && name];
  }
  return html`
    <figure class="plot" ref=${figure}>
      <svg role="img" aria-label=${label} height=${HEIGHT}>
        ${slot > 0 && [ticks.map(gridLine), days.map(column)]}
        ${isLimitNear && html`<line class="limit" x1=${left} x2=${width} y1=${y(limit.value)} y2=${y(limit.value)} />`}
      </svg>
      <figcaption class="row muted fine">
        ${series.map(({ name }, colour) => html`<span><i class="swatch series-${colour}" />${name}</span>`)}
        ${isLimitNear && html`<span><i class="swatch limit" />${limit.name}</span>`}
      </figcaption>
    </figure>
  `;
}
