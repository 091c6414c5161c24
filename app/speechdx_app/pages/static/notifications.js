// The error banner, screen reader announcements and the confirmation dialog.

import { getById } from "./dom.js";

export function showError(error) {
  getById("error-banner").hidden = false;
  getById("error-banner").firstElementChild.textContent = replaceFieldNames(error.message);
}

export function clearError() {
  getById("error-banner").hidden = true;
}

/** Replaces each backticked field name in `message` with the form's label for it. */
export function replaceFieldNames(message) {
  return message.replace(/`(?:options\.)?([^`]+)`/g, (_, key) => {
    const field = document.querySelector(`[name="${CSS.escape(key)}"]`);
    const label = field?.labels?.[0]?.firstChild.textContent.trim();
    return label ? `“${label}”` : key.replaceAll("_", " ");
  });
}

/** For screen readers. Creates a new element each time, so that repeated text is read again. */
export function announce(text) {
  const line = document.createElement("span");
  line.textContent = text;
  getById("announcement").replaceChildren(line);
}

/** Resolves with true if the user clicks the button labeled `action`. */
export function showConfirmDialog(title, text, action) {
  const dialog = getById("confirm-dialog");
  getById("confirm-title").textContent = title;
  getById("confirm-text").textContent = text;
  getById("yes").textContent = action;
  getById("yes").onclick = () => dialog.close("yes");
  getById("no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
