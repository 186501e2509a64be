import { useCallback, useEffect, useRef, useState } from "../vendor/preact-hooks.js";
import { words } from "./i18n.js";

export { useEvents } from "./events.js";

const THROTTLE_MS = 300;

const t = words({ unreachable: ["Wakeful cannot be reached.", "无法连接到 Wakeful。"] });

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status; // 0 when Wakeful could not be reached
    this.field = status === 400 ? message.match(/^([\w.]+): /)?.[1] : undefined;
  }
}

async function request(method, path, body) {
  let response;
  try {
    response = await fetch(`api/v1/${path.replace(/^\//, "")}`, { method, body });
  } catch {
    throw new ApiError(t("unreachable"), 0);
  }
  const reply = await response.json().catch(() => null);
  if (response.ok) return reply;
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  throw new ApiError(reply?.error?.message ?? `HTTP ${response.status}`, response.status);
}

export const api = (method, path, body) => request(method, path, body === undefined ? body : JSON.stringify(body));

export const upload = (path, file) => request("POST", path, file);

/**
 * `source` is a path to GET, or an async function that is called again when `inputs` change.
 * Gives `{data, error, loading, reload}`. `error` is a message, and `data` stays while it is loaded again.
 */
export function useLoad(source, inputs = []) {
  const [state, setState] = useState({ data: undefined, error: null, loading: true });
  const newest = useRef(0);
  const isPath = typeof source === "string";
  const reload = useCallback(async () => {
    const attempt = ++newest.current;
    const settle = (change) => attempt === newest.current && setState((old) => ({ ...old, ...change, loading: false }));
    try {
      settle({ data: await (isPath ? api("GET", source) : source()), error: null });
    } catch (error) {
      settle({ error: error.message });
    }
  }, [isPath && source, ...inputs]);
  useEffect(() => {
    setState((old) => ({ ...old, loading: true }));
    reload();
  }, [reload]);
  return { ...state, reload };
}

/** Calls `reload` again and again while the tab is in view, for what makes no event. */
export function useRefresh(reload, everyMs) {
  const newest = useRef();
  newest.current = reload;
  useEffect(() => {
    const timer = setInterval(() => document.hidden || newest.current(), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
}

/** Gives a function that calls `reload` a moment later, once for a whole burst of events. */
export function useThrottled(reload) {
  const pending = useRef(null);
  useEffect(() => () => clearTimeout(pending.current), []);
  return () => (pending.current ??= setTimeout(() => [(pending.current = null), reload()], THROTTLE_MS));
}

/** Gives `{run, busy, error}`. `run` calls `action`, and `error` is what that last threw. */
export function useAction(action) {
  const [state, setState] = useState({ busy: false, error: null });
  async function run(...values) {
    setState({ busy: true, error: null });
    try {
      await action(...values);
      setState({ busy: false, error: null });
    } catch (error) {
      setState({ busy: false, error });
    }
  }
  return { ...state, run };
}
