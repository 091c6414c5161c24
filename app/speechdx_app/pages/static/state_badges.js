// Updates the list rows of visits that are being recorded or scored.

import { callApi, fetchScreen } from "./api.js";
import { sleep } from "./time.js";

const POLL_SECONDS = 1;
const BADGE_SELECTOR = "[data-transient-state]";

/** `screenPath` is the path from which `root` was fetched. */
export async function pollStateBadges(root, screenPath, signal) {
  while (!signal.aborted && root.querySelector(BADGE_SELECTOR)) {
    // A failed request is retried in the next iteration.
    for (const badge of root.querySelectorAll(BADGE_SELECTOR))
      await refreshRow(badge, screenPath).catch(() => null);
    await sleep(POLL_SECONDS);
  }
}

async function refreshRow(badge, screenPath) {
  const link = badge.closest("a");
  const { state } = await callApi("GET", link.hash.slice(1));
  if (state === badge.dataset.transientState) return;
  const updatedLink = (await fetchScreen(screenPath)).querySelector(`li a[href="${link.hash}"]`);
  if (updatedLink) return link.replaceChildren(...updatedLink.childNodes);
  // The list of unscored visits no longer includes it.
  delete badge.dataset.transientState;
  Object.assign(badge, { className: "badge", textContent: "Scored" });
}
