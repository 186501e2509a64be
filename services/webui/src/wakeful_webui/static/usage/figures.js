// The arithmetic and number formats of the usage page.

import { locale } from "../lib/i18n.js";
import { t } from "./words.js";

const DAY_MS = 86_400_000;
const AMOUNT_LIMIT_USD = 1_000_000;
const NOTHING = { requests: 0, input_tokens: 0, output_tokens: 0, cached_tokens: 0, cost_usd: 0, unpriced_requests: 0 };

export const count = (number) => number.toLocaleString(locale());
export const compact = (number) => number.toLocaleString(locale(), { notation: "compact", maximumFractionDigits: 1 });

function currency(amount, maximumFractionDigits) {
  const style = { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" };
  return amount.toLocaleString(locale(), { ...style, maximumFractionDigits });
}

export const dollars = (amount) => currency(amount, amount < 0.1 ? 4 : 2);
export const price = (amount) => currency(amount, 6);

/** Of typed dollars. A phone's keypad may have only a decimal comma, but "1,000" could mean either, and is refused. */
export function amountIn(typed) {
  const text = typed.normalize("NFKC").trim().replace(/^\$\s*/, "");
  const amount = Number(text.replace(/[,。]/, "."));
  const isClear = /^(\d+[.,。]?\d*|[.,。]\d+)$/.test(text) && !/^[1-9]\d{0,2},\d{3}$/.test(text);
  if (!isClear || amount > AMOUNT_LIMIT_USD) throw new Error(t("badAmount"));
  return amount;
}

export const hitRate = ({ cached_tokens, input_tokens }) =>
  input_tokens ? (cached_tokens / input_tokens).toLocaleString(locale(), { style: "percent" }) : "–";

export const dayName = (day) => new Date(day).toLocaleDateString(locale(), { month: "short", day: "numeric", timeZone: "UTC" });

export const sum = (spendings) =>
  Object.fromEntries(Object.keys(NOTHING).map((key) => [key, spendings.reduce((total, each) => total + each[key], 0)]));

const dearestFirst = (rows) => rows.sort(([, one], [, other]) => other.cost_usd - one.cost_usd || other.requests - one.requests);

export function byModel(days) {
  const names = [...new Set(days.flatMap((day) => Object.keys(day.models)))];
  return dearestFirst(names.map((name) => [name, sum(days.map((day) => day.models[name] ?? NOTHING))]));
}

/** What is nobody's comes last, so that the rows add up to the total. */
export function byPerson(days) {
  const entries = days.flatMap((day) => day.people);
  const spentBy = (user) => sum(entries.filter((each) => each.user === user).map((each) => each.total));
  const rows = [...new Set(entries.map((each) => each.user))].map((user) => [user ?? t("owner"), spentBy(user)]);
  const [total, named] = [days, entries].map((list) => sum(list.map((each) => each.total)));
  const rest = Object.fromEntries(Object.keys(NOTHING).map((key) => [key, Math.max(total[key] - named[key], 0)]));
  return [...dearestFirst(rows), ...(rest.requests ? [[t("nobody"), rest]] : [])];
}

/** Oldest first, with the days that the report leaves out. */
export function everyDay({ days, today }, length) {
  const first = Date.parse(today) - (length - 1) * DAY_MS;
  return Array.from({ length }, (_, place) => {
    const day = new Date(first + place * DAY_MS).toISOString().slice(0, 10);
    return days.find((each) => each.day === day) ?? { day, total: NOTHING, models: {} };
  });
}
