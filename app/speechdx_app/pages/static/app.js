// The router: fetches the screen for the URL fragment, and runs its initializer.

import { fetchScreen } from "./api.js";
import { consumeUrlCredential, initSignIn } from "./auth.js";
import { focusHeading, getById } from "./dom.js";
import { on } from "./events.js";
import { confirmNavigation, waitForPendingSave } from "./navigation.js";
import { clearError } from "./notifications.js";
import { initPatientForm, initPatientList, initPatientScreen } from "./patients.js";
import { initRecordScreen } from "./record.js";
import { pollStateBadges } from "./state_badges.js";
import { initUnscoredScreen } from "./unscored.js";
import { initVisitScreen } from "./visit.js";

// By the `data-screen` attribute of the screen's root element.
const SCREENS = {
  patients: initPatientList,
  patientForm: initPatientForm,
  patient: initPatientScreen,
  record: initRecordScreen,
  unscored: initUnscoredScreen,
  visit: initVisitScreen,
  signIn: initSignIn,
  failed: initErrorScreen,
};
let screenController = new AbortController();

async function showScreen(event) {
  await consumeUrlCredential();
  if (!(await confirmNavigation())) return;
  // Keep the error banner when the same screen reloads, because it explains the reload.
  if (event?.oldURL !== event?.newURL) clearError();
  const signal = leaveScreen();
  await waitForPendingSave();
  const path = location.hash.startsWith("#/") ? location.hash.slice(1) : "/patients";
  const content = await fetchScreen(path).catch(buildErrorScreen);
  if (signal.aborted) return;
  const root = content.firstElementChild;
  getById("screen").replaceChildren(root);
  getById("screen").inert = false;
  // Titles persist in the browser history, so none names a patient.
  document.title = `${root.dataset.title} - speechdx`;
  scrollTo(0, 0);
  focusHeading({ preventScroll: true });
  SCREENS[root.dataset.screen]?.(root, signal);
  pollStateBadges(root, path, signal);
}

/** Aborts the current screen, and returns the AbortSignal for the next one. */
function leaveScreen() {
  getById("confirm-dialog").close();
  screenController.abort();
  getById("screen").inert = true;
  screenController = new AbortController();
  return screenController.signal;
}

function buildErrorScreen(error) {
  const template = getById(error.code === "unauthorized" ? "sign-in" : "failed");
  const content = template.content.cloneNode(true);
  // The URL is a screen request's only input, so `bad_request` means an invalid URL.
  const cause = error.code === "bad_request" ? "There is nothing at this address." : error.message;
  content.getElementById("cause")?.append(cause);
  return content;
}

function initErrorScreen(root) {
  on(root, "click", "#retry", () => showScreen());
}

on(getById("error-banner"), "click", "button", () => {
  clearError();
  focusHeading({ preventScroll: true });
});
// By default, a file dropped outside the drop zone would replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
addEventListener("hashchange", showScreen);
showScreen();
