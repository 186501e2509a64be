// The arithmetic and number formats of the usage page.

import { locale } from "../lib/i18n.js";

const DAY_MS = 86_400_000;
const NOTHING = { requests: 0, input_tokens: 0, output_tokens: 0, cached_tokens: 0, cost_usd: 0, unpriced_requests: 0 };

export const count = (number) => number.toLocaleString(locale());
export const compact = (number) => number.toLocaleString(locale(), { notation: "compact", maximumFractionDigits: 1 });

export function dollars(amount) {
  const maximumFractionDigits = amount < 0.1 ? 4 : 2;
  const currency = { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" };
  return amount.toLocaleString(locale(), { ...currency, maximumFractionDigits });
}

export const hitRate = ({ cached_tokens, input_tokens }) =>
  input_tokens ? (cached_tokens / input_tokens).toLocaleString(locale(), { style: "percent" }) : "–";

export const dayName = (day) => new Date(day).toLocaleDateString(locale(), { month: "short", day: "numeric", timeZone: "UTC" });

export const sum = (spendings) =>
  Object.fromEntries(Object.keys(NOTHING).map((key) => [key, spendings.reduce((total, each) => total + each[key], 0)]));

/** Dearest first. */
export function byModel(days) {
  const names = [...new Set(days.flatMap((day) => Object.keys(day.models)))];
  const totals = names.map((name) => [name, sum(days.map((day) => day.models[name] ?? NOTHING))]);
  return totals.sort(([, one], [, other]) => other.cost_usd - one.cost_usd || other.requests - one.requests);
}

/** Oldest first, with the days that the report leaves out. Wakeful's date may be either side of the browser's. */
export function everyDay(days, length) {
  const now = new Date();
  const reported = days.map(({ day }) => Date.parse(day));
  const last = Math.max(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate()), ...reported);
  const first = Math.min(last - (length - 1) * DAY_MS, ...reported);
  return Array.from({ length: (last - first) / DAY_MS + 1 }, (_, place) => {
    const day = new Date(first + place * DAY_MS).toISOString().slice(0, 10);
    return days.find((each) => each.day === day) ?? { day, total: NOTHING, models: {} };
  });
}
