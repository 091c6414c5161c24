// The clinic's own picture for a task.

import { callApi, fetchObjectUrl } from "./api.js";
import { getById, setHidden } from "./dom.js";
import { on, onExclusive } from "./events.js";
import { showConfirmDialog, showError } from "./notifications.js";

export function initPicture(root, signal) {
  const path = `/tasks/${root.dataset.task}/picture`;
  const image = getById("picture").querySelector("img");

  async function showPicture(hasPicture) {
    URL.revokeObjectURL(image.src);
    if (hasPicture) image.src = await fetchObjectUrl(path);
    setHidden(root, "#picture, #enlarge, #remove-picture", !hasPicture);
    const addButton = root.querySelector("#add-picture");
    if (addButton)
      addButton.textContent = hasPicture ? "Change the picture" : "Add your clinic's picture";
  }

  on(root, "click", "#add-picture", () => getById("picture-file").click());
  onExclusive(root, "change", "#picture-file", async (field) => {
    const [file] = field.files;
    field.value = "";
    await createImageBitmap(file).catch(() => {
      throw new Error("That file is not a picture. Choose a PNG, JPEG or WebP file.");
    });
    await callApi("PUT", path, file);
    await showPicture(true);
  });
  onExclusive(root, "click", "#remove-picture", async () => {
    const text = "It will no longer be shown for this task, for any patient.";
    if (!(await showConfirmDialog("Remove the picture?", text, "Remove"))) return;
    await callApi("DELETE", path);
    await showPicture(false);
    getById("add-picture").focus();
  });
  on(root, "click", "#enlarge, #picture", () =>
    document.fullscreenElement ? document.exitFullscreen() : getById("picture").requestFullscreen(),
  );
  signal.addEventListener("abort", () => URL.revokeObjectURL(image.src));
  showPicture(getById("picture").dataset.hasPicture === "true").catch(showError);
}
