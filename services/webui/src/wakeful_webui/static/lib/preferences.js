/** Choices kept in this browser. Storage can be blocked, and then they last until the page is closed. */

const unsaved = new Map();

export function preference(name) {
  try {
    return unsaved.get(name) ?? localStorage.getItem(`wakeful.${name}`);
  } catch {
    return null;
  }
}

/** Without drawing the app again, which must not happen while it is being drawn. */
export function keepPreference(name, value) {
  try {
    localStorage.setItem(`wakeful.${name}`, value);
  } catch {
    unsaved.set(name, value);
  }
}

export function setPreference(name, value) {
  keepPreference(name, value);
  dispatchEvent(new Event("preferences"));
}
