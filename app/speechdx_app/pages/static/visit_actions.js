// Actions on a visit in any state: deleting it, moving it, and changing its options.

import { ApiError, callApi } from "./api.js";
import { getById, readFormValues } from "./dom.js";
import { on, onExclusive } from "./events.js";
import { navigateTo } from "./navigation.js";
import { showConfirmDialog } from "./notifications.js";

export function initDeleteButton(root) {
  onExclusive(root, "click", "#delete", async () => {
    const text = "Its recording, its result and your corrections go too. This cannot be undone.";
    if (!(await showConfirmDialog("Delete this visit?", text, "Delete for good"))) return;
    await callApi("DELETE", `/visits/${root.dataset.visit}`);
    navigateTo(`/patients/${root.dataset.patient}`);
  });
}

async function moveVisit(path, patientId, getRevision) {
  // An exact ID is listed first.
  const [patient] = await callApi("POST", "/patients/search", { query: patientId });
  if (patient?.patient_id.toLowerCase() !== patientId.toLowerCase()) {
    const message = "No patient has this ID. Add the patient first, then move the visit.";
    throw new ApiError({ code: "not_found", message });
  }
  const identity = [patient.patient_id, patient.name, patient.birth_date].filter(Boolean);
  const text =
    "It keeps its corrections, and is ranked for this patient. " +
    "Reports that you saved or filed earlier still name the other patient.";
  if (!(await showConfirmDialog(`Move to ${identity.join(", ")}?`, text, "Move the visit"))) return;
  await callApi("PUT", `${path}/patient`, { patient: patient.id, revision: await getRevision() });
  navigateTo(path);
}

/** `getRevision` returns the revision that the screen shows. */
export function initOptionsForm(root, getRevision) {
  const path = `/visits/${root.dataset.visit}`;
  onExclusive(root, "submit", "#move", (form) =>
    moveVisit(path, form.elements.patient_id.value.trim(), getRevision),
  );
  on(root, "click", ".see-options", () => {
    getById("visit-options").open = true;
    getById("visit-options").scrollIntoView();
    getById("visit-options").firstElementChild.focus();
  });
  onExclusive(root, "submit", "#options", async (form) => {
    const change = { options: readFormValues(form), revision: await getRevision() };
    try {
      await callApi("PUT", `${path}/options`, change);
    } catch (error) {
      if (error.code === "stale") navigateTo(path);
      if (error.code !== "has_corrections") throw error;
      const text = "These options may give other words, so your corrections will no longer fit.";
      if (!(await showConfirmDialog("Discard your corrections?", text, "Discard and score again")))
        return;
      await callApi("PUT", `${path}/options`, { ...change, discard_corrections: true });
    }
    navigateTo(path);
  });
}
