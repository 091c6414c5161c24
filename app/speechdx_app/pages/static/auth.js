// Obtains the bearer token: from the URL fragment, or from the sign-in form.

import { request, saveToken } from "./api.js";
import { onExclusive } from "./events.js";
import { navigateTo } from "./navigation.js";

/** All tabs share the stored token, so only one that the server accepts may replace it. */
async function verifyAndSaveToken(token) {
  await request("GET", "/api/v1/health", undefined, token);
  saveToken(token);
}

export async function consumeUrlCredential() {
  const [, kind, key] = location.hash.match(/^#(token|launch)=([\w%.~-]+)$/) ?? [];
  if (!kind) return;
  history.replaceState(null, "", "#/patients");
  if (kind === "token") return verifyAndSaveToken(decodeURIComponent(key)).catch(() => null);
  const response = await request("POST", "/launch", { key }).catch(() => null);
  if (response) saveToken((await response.json()).token);
}

export function initSignIn(root, signal) {
  const reloadScreen = () => navigateTo(location.hash.slice(1) || "/patients");
  // A server restart opens another tab, which stores the new token.
  addEventListener("storage", reloadScreen, { signal });
  onExclusive(root, "submit", "form", async (form) => {
    const input = form.elements.token.value.trim();
    const linkToken = input.split("#token=")[1];
    // A header value must be printable ASCII.
    const token = linkToken ? decodeURIComponent(linkToken) : input;
    await verifyAndSaveToken(token.replace(/[^ -~]/g, "?"));
    reloadScreen();
  });
}
