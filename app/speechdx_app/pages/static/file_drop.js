// Uploads a file, from the file picker or by drag and drop, instead of a live recording.

import { callApi, uploadFile } from "./api.js";
import { getById } from "./dom.js";
import { on } from "./events.js";
import { addUnloadGuard, navigateTo } from "./navigation.js";
import { clearError } from "./notifications.js";

/** `ensureVisit` resolves with the ID of the target visit, creating the visit if needed. */
export function initFileDrop(root, signal, ensureVisit) {
  const [dropZone, startButton, uploadStatus] = ["drop", "start", "uploading"].map(getById);

  async function handleFiles(files) {
    if (!files.length || root.matches(".has-started") || !uploadStatus.hidden) return;
    clearError();
    if (files.length > 1) throw new Error("A visit has one file. Drop them one at a time.");
    const maxBytes = Number(root.dataset.maxBytes);
    if (files[0].size > maxBytes)
      throw new Error(`That file is over ${maxBytes / 1024 ** 3} GB, the limit.`);
    showUploading(true);
    try {
      await sendFile(files[0]);
    } finally {
      showUploading(false);
    }
  }

  async function sendFile(file) {
    const id = await ensureVisit();
    const progressBar = uploadStatus.querySelector("progress");
    try {
      await uploadFile(
        `/visits/${id}/recording`,
        file,
        (fraction) => (progressBar.value = fraction),
      );
    } catch (error) {
      if (!root.dataset.visit) await callApi("DELETE", `/visits/${id}`).catch(() => null);
      throw error;
    }
    if (!signal.aborted) navigateTo(`/visits/${id}`);
  }

  function showUploading(isUploading) {
    uploadStatus.hidden = !isUploading;
    startButton.disabled = isUploading;
  }

  addUnloadGuard(() => !uploadStatus.hidden, signal);
  on(root, "click", "#choose", () => getById("file").click());
  on(root, "change", "#file", (field) =>
    handleFiles([...field.files]).finally(() => (field.value = "")),
  );
  on(root, "dragover", "*", () => dropZone.classList.add("is-target"));
  on(root, "dragleave", "*", () => dropZone.classList.remove("is-target"));
  on(root, "drop", "*", (_, event) => {
    dropZone.classList.remove("is-target");
    if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory))
      throw new Error("That is a folder. Open it, and drop one file from it.");
    return handleFiles([...event.dataTransfer.files]);
  });
}
