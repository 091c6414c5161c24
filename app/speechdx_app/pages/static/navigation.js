// Navigation between screens, with guards against losing unsaved changes.

let pendingSave = Promise.resolve();
let guard = null;

/** Shows the screen at `path`, reloading it if it is the current one. */
export function navigateTo(path) {
  if (location.hash === `#${path}`) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = path;
}

/** The next screen is fetched only after `promise` resolves, so that it shows the saved data. */
export function setPendingSave(promise) {
  pendingSave = promise;
}

export const waitForPendingSave = () => pendingSave;

/** Makes the browser confirm a reload or a close while `hasUnsavedWork()` is true. */
export function addUnloadGuard(hasUnsavedWork, signal) {
  const onBeforeUnload = (event) => {
    if (hasUnsavedWork()) event.preventDefault();
  };
  addEventListener("beforeunload", onBeforeUnload, { signal });
}

/** Blocks Back and links unless `confirm` resolves with true. Null removes the guard. */
export function setNavigationGuard(confirm) {
  guard = confirm && { confirm, hash: location.hash };
}

/** The URL has already changed, so it is restored while the guard awaits confirmation. */
export async function confirmNavigation() {
  if (!guard) return true;
  const targetHash = location.hash;
  history.pushState(null, "", guard.hash);
  if (!(await guard.confirm())) return false;
  guard = null;
  history.replaceState(null, "", targetHash || "#/patients");
  return true;
}
