/** The chat's state. Events are only a preview, so the history is asked again whenever they leave something open. */

import { api } from "../lib/api.js";

const RETRY_MS = 1000;

export const isOpen = (entry) => !["done", "stopped", "failed"].includes(entry.status);

const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));
const isOutage = (error) => error.status === 0 || error.status >= 500;
// randomUUID() is missing on plain-HTTP addresses other than localhost.
const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("");

/** The first few of the deltas that came while `preview` was on its way may be in it already. */
function joined(preview, deltas) {
  let known = deltas.length;
  while (!preview.endsWith(deltas.slice(0, known).join(""))) known--;
  return preview + deltas.slice(known).join("");
}

export class Conversation {
  entries = new Map(); // by id, oldest first
  approvals = [];
  isLoaded = false;
  problem = null;

  #user;
  #onChange;
  #unbroken = new Set(); // ids whose preview has missed no event
  #deltasMeanwhile = null; // by id, while the history is being fetched
  #isStale = false;
  #isClosed = false;
  #sending = Promise.resolve(); // chained, so that messages arrive in the order typed

  constructor(user, onChange) {
    this.#user = user;
    this.#onChange = onChange;
  }

  close() {
    this.#isClosed = true;
  }

  /** Resolves to false if the message was refused. */
  send(text, options) {
    const at = new Date().toISOString();
    const entry = { id: newId(), text, at, status: "sending", preview: "", tools: [] };
    this.entries.set(entry.id, entry);
    this.#unbroken.add(entry.id);
    this.#onChange();
    return (this.#sending = this.#sending.then(() => this.#deliver(entry, options)));
  }

  hear(event) {
    const entry = this.entries.get(event.id);
    if (event.type === "open") this.#unbroken.clear();
    if (event.type === "delta") this.#deltasMeanwhile?.get(event.id)?.push(event.text);
    const isNews = event.type === "delta" ? entry?.tools.length && !entry.preview : this.#concernsUs(event);
    if (entry && isOpen(entry)) this.#apply(entry, event);
    if (isNews) this.catchUp();
  }

  async catchUp() {
    this.#isStale = true;
    if (this.#deltasMeanwhile) return;
    while (this.#isStale && !this.#isClosed) {
      this.#isStale = false;
      this.#deltasMeanwhile = new Map([...this.entries.keys()].map((id) => [id, []]));
      try {
        await Promise.all([this.#loadHistory(), this.#loadApprovals()]);
        this.problem = null;
      } catch (error) {
        this.problem = error.status === 0 ? null : error.message; // the frame tells of a lost connection
        this.#isStale = isOutage(error);
        await pause();
      }
      this.#onChange();
    }
    this.#deltasMeanwhile = null;
  }

  #concernsUs({ type, id, user }) {
    if (["open", "notice"].includes(type) || this.approvals.some((approval) => approval.message_id === id)) return true;
    return user === this.#user && ["message", "tool"].includes(type);
  }

  #apply(entry, event) {
    if (event.type === "message") this.#settle(entry, event);
    if (event.type === "reset") entry.preview = "";
    if (event.type === "delta") entry.preview += event.text;
    if (event.type === "notice") entry.notice = event.text;
    if (["delta", "tool"].includes(event.type) || event.status === "running") entry.notice = null;
    this.#onChange();
  }

  #settle(entry, { status, reply, error, changes }) {
    if (isOpen(entry)) Object.assign(entry, { status, reply, error, changes });
    this.#onChange();
  }

  /** In an outage the message may or may not have arrived, and its id makes sending it again harmless. */
  async #deliver(entry, options) {
    while (entry.status === "sending") {
      try {
        const message = await api("POST", "messages", { id: entry.id, text: entry.text, ...options });
        if (entry.status === "sending" || !isOpen(message)) this.#settle(entry, message);
        this.catchUp();
      } catch (error) {
        if (entry.status !== "sending") break;
        this.#settle(entry, { status: isOutage(error) ? "sending" : "failed", error: error.message });
        if (!isOutage(error)) return false;
        await pause();
      }
    }
    return true;
  }

  async #loadHistory() {
    const { messages } = await api("GET", "history");
    messages.forEach((message) => this.#merge(message));
    this.isLoaded = true;
    // The history leaves out a message that failed or was stopped early.
    const listed = new Set(messages.map((message) => message.id));
    for (const entry of [...this.entries.values()]) {
      if (!isOpen(entry) || entry.status === "sending" || listed.has(entry.id)) continue;
      try {
        this.#settle(entry, await api("GET", `messages/${encodeURIComponent(entry.id)}`));
      } catch (error) {
        if (error.status !== 404) throw error;
        this.entries.delete(entry.id);
      }
    }
  }

  #merge(message) {
    const entry = this.entries.get(message.id);
    if (!entry) {
      this.entries.set(message.id, message);
      this.#isStale ||= isOpen(message); // its events were passed over until now
      return;
    }
    entry.tools = message.tools;
    entry.undone = message.undone;
    if (!this.#unbroken.has(entry.id)) {
      entry.preview = joined(message.preview, this.#deltasMeanwhile.get(entry.id) ?? []);
      entry.notice = message.notice;
      this.#unbroken.add(entry.id);
    }
    this.#settle(entry, message);
  }

  async #loadApprovals() {
    const { pending } = await api("GET", "approvals");
    this.approvals = pending.filter((approval) => this.#user === null || approval.approver === this.#user);
  }
}
