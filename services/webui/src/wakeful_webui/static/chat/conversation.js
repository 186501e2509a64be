/** One topic's state. Events are only a preview, so the history is asked again whenever they leave something open. */

import { api } from "../lib/api.js";

const RETRY_MS = 1000;
const WITH_QUOTE = /^<quoted>\n([^]*?)\n<\/quoted>\n.*\n*([^]*)$/; // as the kernel words it for the model

export const isOpen = (entry) => !["done", "stopped", "failed"].includes(entry.status);

/** The owner's feed has everyone's events. */
export const isInChatOf = (user, event) => event.user === user && !event.group && !event.aside;

const folded = (topic) => (topic ?? "").trim().normalize().toUpperCase().toLowerCase();
export const isSameTopic = (one, other) => folded(one) === folded(other);

export const queryFor = (topic, others) =>
  new URLSearchParams(Object.entries({ topic, ...others }).filter(([, value]) => value !== null && value !== undefined));

/** Gives `{text, quoted}`: the sender's own words, and what they passed on. */
export function wordsOf(entry) {
  const [, quoted, text = entry.text] = entry.text.match(WITH_QUOTE) ?? [];
  return { text, quoted };
}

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
  earlierKey = null; // the place from which to page back, if there is more
  approvals = [];
  isLoaded = false;
  problem = null;

  #entries = new Map(); // by id. One that `isListed` has come from the history.
  #user;
  #topic;
  #onChange;
  #unbroken = new Set(); // ids whose preview has missed no event
  #deltasMeanwhile = null; // by id, while the history is being fetched
  #isStale = false;
  #isClosed = false;
  #sending = Promise.resolve(); // chained, so that messages arrive in the order typed

  constructor(user, topic, onChange) {
    this.#user = user;
    this.#topic = topic;
    this.#onChange = onChange;
  }

  /** Oldest first. */
  get entries() {
    return [...this.#entries.values()].sort((one, other) => (one.key > other.key) - (one.key < other.key));
  }

  close() {
    this.#isClosed = true;
  }

  /** Resolves to false if the message was refused. */
  send(text, options) {
    const at = new Date().toISOString();
    const key = `${(this.isLoaded && this.entries.at(-1)?.key) || ""}~`; // just after the newest, until it has its own
    const entry = { id: newId(), key, kind: "message", text, at, status: "sending", preview: "", parts: [], attachments: [], files: [] };
    this.#entries.set(entry.id, entry);
    this.#unbroken.add(entry.id);
    this.#onChange();
    return (this.#sending = this.#sending.then(() => this.#deliver(entry, options)));
  }

  hear(event) {
    const entry = this.#entries.get(event.id);
    if (event.type === "open") this.#unbroken.clear();
    if (event.type === "delta") this.#deltasMeanwhile?.get(event.id)?.push(event.text);
    const isNews = event.type === "delta" ? entry && !entry.preview : this.#concernsUs(event);
    if (entry && isOpen(entry)) this.#apply(entry, event);
    if (isNews) this.catchUp();
  }

  async catchUp() {
    this.#isStale = true;
    if (this.#deltasMeanwhile) return;
    while (this.#isStale && !this.#isClosed) {
      this.#isStale = false;
      this.#deltasMeanwhile = new Map([...this.#entries.keys()].map((id) => [id, []]));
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

  /** `beforeGrowing` is called just before the entries are added. */
  async loadEarlier(beforeGrowing) {
    const before_key = this.earlierKey;
    const { messages, has_more } = await api("GET", `history/earlier?${queryFor(this.#topic, { before_key })}`);
    if (before_key !== this.earlierKey) return;
    beforeGrowing();
    for (const message of messages) this.#entries.set(message.id, { ...message, isListed: true });
    this.earlierKey = has_more ? messages[0].key : null;
  }

  #concernsUs(event) {
    const { type, id } = event;
    if (["open", "notice"].includes(type) || this.#entries.has(id)) return true;
    if (this.approvals.some((approval) => approval.message_id === id)) return true;
    return type === "message" && isInChatOf(this.#user, event) && isSameTopic(event.topic, this.#topic);
  }

  #apply(entry, event) {
    if (event.type === "message") this.#settle(entry, event);
    if (event.type === "reset") entry.preview = "";
    if (event.type === "delta") entry.preview += event.text;
    if (event.type === "notice") entry.notice = event.text;
    if (["delta", "tool"].includes(event.type) || event.status === "running") entry.notice = null;
    this.#onChange();
  }

  #settle(entry, { status, reply, error, changes, while_busy }) {
    if (isOpen(entry)) Object.assign(entry, { status, reply, error, changes, while_busy });
    this.#onChange();
  }

  /** In an outage the message may or may not have arrived, and its id makes sending it again harmless. */
  async #deliver(entry, options) {
    while (entry.status === "sending") {
      try {
        const message = await api("POST", "messages", { id: entry.id, text: entry.text, topic: this.#topic, ...options });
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
    const { messages, has_more } = await api("GET", `history?${queryFor(this.#topic)}`);
    const listed = new Set(messages.map((message) => message.id));
    // Older entries stay only if this page reaches back to them. Within the page, what is not listed has been erased.
    const oldest = this.#entries.get(messages[0]?.id);
    const keptBelow = has_more && oldest?.isListed && !isOpen(oldest) ? oldest.key : "";
    if (!keptBelow) this.earlierKey = has_more ? messages[0].key : null;
    for (const entry of this.entries) {
      if (entry.isListed && !isOpen(entry) && !listed.has(entry.id) && entry.key >= keptBelow) this.#entries.delete(entry.id);
    }
    messages.forEach((message) => this.#merge(message));
    this.isLoaded = true;
    for (const entry of this.entries) {
      if (!isOpen(entry) || entry.status === "sending" || listed.has(entry.id)) continue;
      try {
        this.#settle(entry, await api("GET", `messages/${encodeURIComponent(entry.id)}`));
      } catch (error) {
        if (error.status !== 404) throw error;
        this.#entries.delete(entry.id);
      }
    }
  }

  #merge(message) {
    const entry = this.#entries.get(message.id);
    if (!entry) {
      this.#entries.set(message.id, { ...message, isListed: true });
      this.#isStale ||= isOpen(message); // its events were passed over until now
      return;
    }
    const { key, kind, text, parts, tools, attachments, files } = message;
    Object.assign(entry, isOpen(message) ? { key, kind, text, parts, tools, attachments, files } : message, { isListed: true });
    if (!isOpen(message)) return;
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
