import { Room } from "./room.js";
import { api, useLoad } from "../lib/api.js";
import { html } from "../lib/ui.js";
import { FirstRun } from "../settings/first-run.js";

export default function Chat({ me }) {
  const lacksModel = useLoad(async () => me.user === null && (await api("GET", "roles")).roles.main.length === 0);
  if (lacksModel.loading) return null;
  return lacksModel.data ? html`<${FirstRun} onDone=${lacksModel.reload} />` : html`<${Room} me=${me} />`;
}
