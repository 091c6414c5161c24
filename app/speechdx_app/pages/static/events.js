// Event listeners that show any error in the error banner.

import { clearError, showError } from "./notifications.js";

/** Delegates: handles events from descendants of `root` that match `selector`, even later ones. */
export function on(root, type, selector, handler) {
  root.addEventListener(type, async (event) => {
    const element = event.target.closest(selector);
    if (!element) return;
    if (type === "submit") event.preventDefault();
    try {
      await handler(element, event);
    } catch (error) {
      showError(error);
    }
  });
}

/** Like `on`, but ignores the element's events while its handler is running. */
export function onExclusive(root, type, selector, handler) {
  on(root, type, selector, async (element, event) => {
    const button = event.submitter ?? element;
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    clearError();
    try {
      await handler(element, event);
    } finally {
      button.ariaBusy = null;
    }
  });
}

/** Handles Ctrl+`letter`, or Command+`letter` on macOS. */
export function onShortcut(letter, signal, handler) {
  const handleKey = (event) => {
    const hasModifier = (event.ctrlKey || event.metaKey) && !event.shiftKey && !event.altKey;
    const isDialogOpen = document.querySelector("dialog[open]");
    if (hasModifier && !isDialogOpen && event.key.toLowerCase() === letter) handler(event);
  };
  addEventListener("keydown", handleKey, { signal });
}
