import { useLoad, useRefresh } from "../lib/api.js";
import { Card, Empty, html, Notice, Page, useState } from "../lib/ui.js";
import { CapForm } from "./cap.js";
import { byModel, byPerson, compact, count, dayName, dollars, everyDay, hitRate, sum } from "./figures.js";
import { Plot } from "./plot.js";
import { Prices } from "./prices.js";
import { t } from "./words.js";

const PERIODS_DAYS = [7, 30, 90];
const REFRESH_EVERY_MS = 5000;
const COLOURED_MODELS = 5;

const Tile = ({ label, value, children }) => html`
  <${Card} class="tile" aria-label=${label}>
    <span class="muted fine">${label}</span><strong>${value}</strong><span class="muted fine">${children}</span>
  <//>
`;

function Today({ spent, cap }) {
  return html`
    <${Tile} label=${t("today")} value=${dollars(spent)}>
      ${cap === null ? t("noCap") : t("ofCap", { cap: dollars(cap) })}
      ${cap > 0 && html`<progress max=${cap} value=${spent} aria-label=${t("cap")} />`}
    <//>
  `;
}

function Table({ title, heading, rows }) {
  const columns = {
    cost: (spent) => (spent.unpriced_requests === spent.requests ? t("noPrice") : dollars(spent.cost_usd)),
    requests: (spent) => count(spent.requests),
    input: (spent) => count(spent.input_tokens),
    cacheHits: hitRate,
    output: (spent) => count(spent.output_tokens),
  };
  const row = ([name, spent]) => html`
    <tr>
      <td>${name}</td>
      ${Object.entries(columns).map(([key, of]) => html`<td data-label=${t(key)}>${of(spent)}</td>`)}
    </tr>
  `;
  const headings = [heading, ...Object.keys(columns)];
  return html`
    <${Card} title=${title}>
      <div class="figures" tabindex="0">
        <table>
          <thead><tr>${headings.map((key) => html`<th scope="col">${t(key)}</th>`)}</tr></thead>
          <tbody>${rows.map(row)}</tbody>
        </table>
      </div>
    <//>
  `;
}

function costSeries(models) {
  const names = models.filter(([, spent]) => spent.cost_usd > 0).map(([name]) => name);
  const seriesOf = (name, members) => ({
    name,
    of: (day) => members.reduce((total, member) => total + (day.models[member]?.cost_usd ?? 0), 0),
  });
  const rest = names.splice(COLOURED_MODELS);
  return [...names.map((name) => seriesOf(name, [name])), ...(rest.length ? [seriesOf(t("others"), rest)] : [])];
}

const tokenSeries = () => [
  { name: t("uncached"), of: ({ total }) => total.input_tokens - total.cached_tokens },
  { name: t("cached"), of: ({ total }) => total.cached_tokens },
  { name: t("output"), of: ({ total }) => total.output_tokens },
];

function Breakdown({ report, period }) {
  const { days, daily_cap_usd: cap } = report;
  if (!days.length) return html`<${Card}><${Empty} title=${t("none")}>${t("howToSpend")}<//><//>`;
  const [plotted, models] = [everyDay(report, period), byModel(days)];
  const limit = cap !== null && { name: `${t("cap")} ${dollars(cap)}`, value: cap };
  return html`
    ${days.some((day) => day.total.cost_usd > 0) &&
    html`
      <${Card} title=${t("costByDay")}>
        <${Plot} label=${t("costByDay")} days=${plotted} series=${costSeries(models)} format=${dollars} limit=${limit} />
      <//>
    `}
    <${Card} title=${t("tokensByDay")}>
      <${Plot} label=${t("tokensByDay")} days=${plotted} series=${tokenSeries()} format=${compact} />
    <//>
    <${Table} title=${t("byPerson")} heading="person" rows=${byPerson(days)} />
    <${Table} title=${t("byModel")} heading="model" rows=${models} />
    <${Table} title=${t("byDay")} heading="day" rows=${days.map(({ day, total }) => [dayName(day), total])} />
  `;
}

export default function Usage() {
  const [period, setPeriod] = useState(30);
  const { data, error, reload } = useLoad(`usage?days=${period}`);
  const prices = useLoad("prices");
  const refresh = () => Promise.all([reload(), prices.reload()]);
  useRefresh(refresh, REFRESH_EVERY_MS);
  const total = sum(data?.days.map((day) => day.total) ?? []);
  const spentToday = data?.days.find(({ day }) => day === data.today)?.total.cost_usd ?? 0;
  const cap = data?.daily_cap_usd ?? null;
  const unpriced = prices.data?.prices.filter(({ source }) => source === "missing").map(({ name }) => name) ?? [];
  const periods = html`
    <select aria-label=${t("period")} value=${period} onChange=${(event) => setPeriod(Number(event.target.value))}>
      ${PERIODS_DAYS.map((days) => html`<option value=${days}>${t("lastDays", { days })}</option>`)}
    </select>
  `;
  return html`
    <${Page} title=${t("title")} lead=${t("lead")} actions=${periods}>
      <${Notice} tone="bad">${error ?? prices.error}<//>
      ${data &&
      html`
        <${Notice} tone="warn">${cap !== null && spentToday >= cap && t("capReached")}<//>
        <${Notice} tone="warn">${cap !== null && unpriced.length > 0 && t("needPrices", { names: unpriced.join(", ") })}<//>
        <div class="tiles">
          <${Today} spent=${spentToday} cap=${cap} />
          <${Tile} label=${t("cost")} value=${dollars(total.cost_usd)}>${t("requestCount", { count: count(total.requests) })}<//>
          <${Tile} label=${t("tokens")} value=${compact(total.input_tokens + total.output_tokens)}>
            ${t("inAndOut", { input: compact(total.input_tokens), output: compact(total.output_tokens) })}
          <//>
          <${Tile} label=${t("cacheHits")} value=${hitRate(total)}>${t("ofInput")}<//>
        </div>
        <${Notice}>${total.unpriced_requests > 0 && t("unpriced", { count: count(total.unpriced_requests) })}<//>
        <${Card} title=${t("cap")}><${CapForm} report=${data} onSaved=${refresh} /><//>
        <${Breakdown} report=${data} period=${period} />
        ${prices.data && html`<${Prices} entries=${prices.data.prices} hasCap=${cap !== null} onSaved=${refresh} />`}
      `}
    <//>
  `;
}
