// The date and language of a new visit, on the recording screen.

import { fetchScreen } from "./api.js";
import { getById, readFormValues } from "./dom.js";
import { on } from "./events.js";
import { showConfirmDialog } from "./notifications.js";

const getScreenPath = ({ dataset }) => `/patients/${dataset.patient}/tasks/${dataset.task}`;

export function initVisitForm(root, signal) {
  const refreshDate = () => refreshToday(root).catch(() => null);
  addEventListener("focus", refreshDate, { signal });
  on(root, "focusin", "#options [name=date]", refreshDate);
  on(root, "change", "#options", () => storeValuesInUrl(root));
  // Enter in the date field would otherwise submit the form and reload the page.
  on(root, "submit", "#options", () => null);
  storeValuesInUrl(root);
}

/** Resolves with false if the user declines to file a live recording under an earlier date. */
export async function confirmRecordingDate(root) {
  await refreshToday(root);
  const { value, max, validity } = root.querySelector("#options").elements.date;
  if (value === max || !validity.valid) return true;
  const text = `Today is ${max}. To use today's date, cancel and change the date of the visit.`;
  return showConfirmDialog(`File this recording under ${value}?`, text, "Use that date");
}

/** The date field's `max` is the server's current date. A value equal to it follows it. */
export async function refreshToday(root) {
  const field = root.querySelector("#options").elements.date;
  const today = (await fetchScreen(getScreenPath(root))).querySelector("[name=date]").max;
  if (today === field.max) return;
  if (field.value === field.max) field.value = today;
  field.max = today;
}

/** The values then survive a reload, Back, and the round trip to the patient's details. */
function storeValuesInUrl(root) {
  const form = root.querySelector("#options");
  const query = new URLSearchParams(readFormValues(form));
  const { value, max, validity } = form.elements.date;
  if (value === max || !validity.valid) query.delete("date");
  const path = getScreenPath(root) + (query.size ? `?${query}` : "");
  history.replaceState(null, "", `#${path}`);
  const detailsPath = `/patients/${root.dataset.patient}/details`;
  const link = getById("add-birth-date");
  if (link) link.hash = `${detailsPath}?return=${encodeURIComponent(path)}`;
}
