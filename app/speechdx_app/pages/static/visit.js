// A scored visit: correcting it, and then printing, saving or copying it.

import { fetchScreen, fetchScreenSync } from "./api.js";
import { CorrectionLog } from "./corrections.js";
import { getById } from "./dom.js";
import { initEditor } from "./editor.js";
import { on, onExclusive, onShortcut } from "./events.js";
import { downloadFile, printElements, setPrintContent } from "./export.js";
import { announce } from "./notifications.js";
import { initNativePlayer } from "./player.js";
import { sleep } from "./time.js";
import { initDeleteButton, initOptionsForm } from "./visit_actions.js";

const COPIED_LABEL_SECONDS = 1.5;

export function initVisitScreen(root, signal) {
  const log = new CorrectionLog(root, signal);
  if (getById("editor")) initEditor(root, signal, log);
  else initNativePlayer(root, signal);
  initDeleteButton(root);
  initOptionsForm(root, () => log.flush().then(() => log.revision));
  initSaveMenu(root, signal);

  onExclusive(root, "click", "#retry-save", () => log.flush());
  addEventListener("beforeprint", () => prepareBrowserPrint(log), { signal });
  // Wait for pending corrections, so that each export includes them.
  onExclusive(root, "click", "#print", async () => {
    await log.flush();
    const report = (await fetchScreen(`${log.path}/paper`)).firstElementChild;
    printElements([report], report.dataset.footer);
  });
  onExclusive(root, "click", "[data-download]", async (button) => {
    await log.flush();
    await downloadFile(button.dataset.download);
    if (getById("save")?.open) closeMenu();
  });
  onExclusive(root, "click", "[data-copy]", async ({ id, dataset }) => {
    await log.flush();
    await navigator.clipboard.writeText(
      getById(dataset.copy).querySelector(".handout").textContent,
    );
    await showCopiedLabel(getById(id));
  });
  onShortcut("p", signal, (event) => {
    event.preventDefault();
    getById("print").focus({ preventScroll: true });
    getById("print").click();
  });
}

/** Fills the print area for the browser's own Print command, which awaits no promise. */
function prepareBrowserPrint(log) {
  if (getById("print-area").hasChildNodes()) return;
  try {
    if (log.hasUnsavedChanges) throw new Error("Your last change is not saved yet.");
    const report = fetchScreenSync(`${log.path}/paper`).firstElementChild;
    setPrintContent([report], report.dataset.footer);
  } catch (error) {
    const notice = document.createElement("p");
    notice.textContent = `The report cannot be printed. ${error.message} Use the page's Print button.`;
    setPrintContent([notice], "");
  }
}

function initSaveMenu(root, signal) {
  const menu = getById("save");
  const closeIfOutside = ({ target }) => {
    if (!menu.contains(target)) menu.open = false;
  };
  for (const type of ["click", "focusin"]) addEventListener(type, closeIfOutside, { signal });
  on(root, "keydown", "#save", (_, event) => event.key === "Escape" && closeMenu());
}

function closeMenu() {
  getById("save").open = false;
  getById("save").firstElementChild.focus();
}

async function showCopiedLabel(button) {
  const label = button.textContent;
  button.textContent = "Copied";
  announce("Copied.");
  await sleep(COPIED_LABEL_SECONDS);
  button.textContent = label;
}
