// A visit that has no result: it is being recorded or scored, was interrupted, or failed.

import { callApi } from "./api.js";
import { getById, setText } from "./dom.js";
import { onExclusive } from "./events.js";
import { downloadFile } from "./export.js";
import { navigateTo } from "./navigation.js";
import { initNativePlayer } from "./player.js";
import { sleep } from "./time.js";
import { initDeleteButton, initOptionsForm } from "./visit_actions.js";

const POLL_SECONDS = 0.3;

export async function initUnscoredScreen(root, signal) {
  const { state, revision } = root.dataset;
  const path = `/visits/${root.dataset.visit}`;
  initDeleteButton(root);
  initOptionsForm(root, () => Number(revision));
  initNativePlayer(root, signal);
  onExclusive(root, "click", "[data-download]", (button) => downloadFile(button.dataset.download));
  onExclusive(root, "click", "#finish", async () => {
    await callApi("POST", `${path}/finish`);
    navigateTo(path);
  });

  while (["scoring", "recording"].includes(state)) {
    await sleep(POLL_SECONDS);
    const currentVisit = await callApi("GET", path).catch(() => null);
    if (signal.aborted) return;
    if (currentVisit?.state !== state) return navigateTo(path);
    if (currentVisit.progress) showProgress(root.querySelector("progress"), currentVisit.progress);
  }
}

function showProgress(progressBar, { stage, done, total }) {
  setText(getById("stage"), stage);
  if (total) Object.assign(progressBar, { max: total, value: done });
  else progressBar.removeAttribute("value");
}
