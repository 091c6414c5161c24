// Replaces the screen's `data-part` elements after a correction, preserving focus and scroll.

import { getById } from "./dom.js";
import { sleep } from "./time.js";

const POLL_INTERVAL_SECONDS = 0.02;
const CLICK_TIMEOUT_SECONDS = 2;

/** A click is lost if its element is replaced between the press and the release. */
export async function waitForClickEnd(root) {
  for (
    let elapsedSeconds = 0;
    elapsedSeconds < CLICK_TIMEOUT_SECONDS;
    elapsedSeconds += POLL_INTERVAL_SECONDS
  ) {
    if (!root.querySelector("[data-part] :active")) return;
    await sleep(POLL_INTERVAL_SECONDS);
  }
}

/** `onReplaced` is called before the focus is restored. */
export function redrawParts(root, screen, onReplaced) {
  const focusedId = document.activeElement.id;
  const anchor =
    root.querySelector("[data-part] :focus") ?? root.querySelector(".word[aria-current]");
  const anchorTop = anchor?.getBoundingClientRect().top;
  const openIds = [...root.querySelectorAll("[data-part] details[open]")].map(({ id }) => id);

  for (const part of screen.querySelectorAll("[data-part]")) getById(part.id)?.replaceWith(part);
  for (const id of openIds) getById(id)?.toggleAttribute("open", true);
  onReplaced();

  if (document.activeElement === document.body) {
    const focusTarget = getById(focusedId) ?? root.querySelector('.lines [tabindex="0"]');
    focusTarget?.focus({ preventScroll: true });
  }
  // Keep the active element at the same viewport position, even if content above it changed.
  const offsetPixels = anchor && getById(anchor.id)?.getBoundingClientRect().top - anchorTop;
  if (offsetPixels && scrollY) scrollBy(0, offsetPixels);
}
