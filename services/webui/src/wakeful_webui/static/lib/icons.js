import { html } from "./ui.js";

const PATHS = {
  chat: "M5 4h14a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2h-8l-5 4v-4H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2z",
  scheduler: "M3 6h9M8 12h10M14 18h7M3 18h4",
  memory: "M9 6a3 3 0 1 1-6 0 3 3 0 0 1 6 0M21 9a3 3 0 1 1-6 0 3 3 0 0 1 6 0M13 19a3 3 0 1 1-6 0 3 3 0 0 1 6 0M9 7l6 1M7 9l2 7M16 12l-4 5",
  lists: "M3 6l1.5 1.5L7 5M3 12l1.5 1.5L7 11M3 18l1.5 1.5L7 17M11 6h10M11 12h10M11 18h10",
  plugins: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v4",
  people: "M13 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0M2 21a7 6 0 0 1 14 0M17 4a4 4 0 0 1 0 8M19 16a6 6 0 0 1 3 5",
  approvals: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM8.5 12l2.5 2.5 4.5-5",
  usage: "M5 20v-7M12 20V4M19 20V9",
  settings: "M3 7h10M19 7h2M3 17h2M11 17h10M19 7a3 3 0 1 1-6 0 3 3 0 0 1 6 0M11 17a3 3 0 1 1-6 0 3 3 0 0 1 6 0",
  light: "M16 12a4 4 0 1 1-8 0 4 4 0 0 1 8 0M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M17.5 17.5 19 19M5 19l1.5-1.5M17.5 6.5 19 5",
  dark: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10z",
  leave: "M10 4H5v16h5M10 12h11M17 8l4 4-4 4",
  attach: "M8 8v8a4 4 0 0 0 8 0V6a2.5 2.5 0 0 0-5 0v10",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  close: "M6 6l12 12M18 6 6 18",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  add: "M12 5v14M5 12h14",
  list: "M4 7h16M4 12h16M4 17h10",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5 20 20",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  delete: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  tool: "M5 7l5 5-5 5M13 17h6",
};

export const Icon = ({ name }) => html`
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>
`;
