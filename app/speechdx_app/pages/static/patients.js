// The list of patients, the form, and one patient's page.

import { callApi, fetchScreen } from "./api.js";
import { getById, readFormValues } from "./dom.js";
import { on, onExclusive } from "./events.js";
import { downloadFile, printElements } from "./export.js";
import { navigateTo } from "./navigation.js";
import { announce, showConfirmDialog } from "./notifications.js";

// In memory only: the URL and `history.state` are written to disk, and a query may be a name.
let searchQuery = "";

const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

async function importArchive(file) {
  let summary;
  try {
    summary = await callApi("POST", "/imports", file);
  } catch (error) {
    if (error.code !== "conflict") throw error;
    const title = "Is this the same person?";
    if (!(await showConfirmDialog(title, error.message, "Same person: import"))) return;
    summary = await callApi("POST", "/imports?same_patient=true", file);
  }
  const text =
    `Already stored, and left unchanged: ${formatCount(summary.skipped_count, "visit")}. ` +
    `Restored: ${formatCount(summary.restored_recording_count, "missing recording")}.`;
  const title = `Imported ${formatCount(summary.imported_count, "visit")}`;
  const shouldOpen =
    !summary.skipped_count || (await showConfirmDialog(title, text, "Open patient"));
  announce(title);
  navigateTo(shouldOpen ? `/patients/${summary.patient}` : "/patients");
}

async function countVisits(patientId, pageSize) {
  for (let visitCount = 0; ; ) {
    const visits = await callApi("GET", `/patients/${patientId}/visits?offset=${visitCount}`);
    visitCount += visits.length;
    if (visits.length < pageSize) return visitCount;
  }
}

export function initPatientList(root) {
  let latestSearch = Promise.resolve();
  onExclusive(root, "click", "#example", async () =>
    navigateTo(`/visits/${(await callApi("POST", "/example")).id}`),
  );
  on(root, "click", "#import", () => getById("import-file").click());
  onExclusive(root, "change", "#import-file", async (field) => {
    const button = getById("import");
    button.ariaBusy = "true";
    try {
      if (field.files.length) await importArchive(field.files[0]);
    } finally {
      field.value = "";
      button.ariaBusy = null;
    }
  });
  on(root, "input", "#search input", async (field) => {
    searchQuery = field.value;
    const search = fetchScreen("/patients/search", { query: field.value });
    latestSearch = search;
    const results = await search;
    if (search !== latestSearch || !root.isConnected) return;
    getById("search-results").replaceChildren(results);
    announce(getById("count").textContent);
  });
  on(root, "submit", "#search", async () => {
    await latestSearch;
    getById("search-results").querySelector("a")?.focus();
  });
  const searchField = root.querySelector("#search input");
  if (searchField && searchQuery) {
    searchField.value = searchQuery;
    searchField.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

export function initPatientForm(root) {
  const id = root.dataset.patient;
  let revision = Number(root.dataset.revision);

  /** Loads the stored revision into the fields that the user has not edited. */
  async function mergeStoredDetails(form) {
    const patient = await callApi("GET", `/patients/${id}`);
    revision = patient.revision;
    for (const field of form.querySelectorAll("input[name]")) {
      const isEdited = field.value !== field.defaultValue;
      field.defaultValue = patient[field.name] ?? "";
      if (!isEdited) field.value = field.defaultValue;
    }
  }

  // Set by a task or visit screen that links here for the date of birth.
  const returnTo = new URLSearchParams(location.hash.split("?")[1]).get("return");
  if (returnTo) getById("cancel").hash = returnTo;
  onExclusive(root, "submit", "form", async (form) => {
    const details = readFormValues(form);
    if (id) {
      try {
        await callApi("PUT", `/patients/${id}`, { ...details, revision });
      } catch (error) {
        if (error.code !== "stale") throw error;
        await mergeStoredDetails(form);
        error.message += " The form now has those changes and yours. Check it, and save again.";
        throw error;
      }
      navigateTo(returnTo ?? `/patients/${id}`);
    } else {
      navigateTo(`/patients/${(await callApi("POST", "/patients", details)).id}/tasks`);
    }
  });
}

export function initPatientScreen(root) {
  onExclusive(root, "click", "[data-download]", (button) => downloadFile(button.dataset.download));
  on(root, "click", "#print", () => {
    const title = document.createElement("h1");
    title.textContent = getById("over-visits").textContent;
    const sourceElements = [root.querySelector(".facts"), getById("comparison-body")];
    const printedElements = [title, ...sourceElements.map((element) => element.cloneNode(true))];
    printElements(printedElements, getById("comparison").dataset.footer);
  });
  onExclusive(root, "click", "#delete", async () => {
    const name = root.querySelector("h1").textContent;
    const { patient, patientId, pageSize } = root.dataset;
    const visitCount = await countVisits(patient, Number(pageSize));
    const text =
      `This deletes patient ID ${patientId} and ${formatCount(visitCount, "visit")}, ` +
      "with every recording and correction. It cannot be undone.";
    if (!(await showConfirmDialog(`Delete ${name}?`, text, "Delete for good"))) return;
    await callApi("DELETE", `/patients/${patient}`);
    searchQuery = "";
    navigateTo("/patients");
  });
}
