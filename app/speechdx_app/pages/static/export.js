// Downloading and printing.

import { request } from "./api.js";
import { getById } from "./dom.js";

const OBJECT_URL_LIFETIME_MS = 60_000;

export async function downloadFile(path) {
  const response = await request("GET", path);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.+)"/);
  saveBlob(await response.blob(), name);
}

export function saveBlob(blob, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
}

/** Prints `elements` instead of the screen, with `footer` on each page. */
export function printElements(elements, footer) {
  setPrintContent(elements, footer);
  print();
}

export function setPrintContent(elements, footer) {
  // Escape every character, so that the patient's ID cannot inject CSS.
  const text = [...footer]
    .map((character) => `\\${character.codePointAt(0).toString(16)} `)
    .join("");
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`@page { @bottom-left { content: "${text}"; } }`);
  document.adoptedStyleSheets = [sheet];
  getById("print-area").replaceChildren(...elements);
}

// Do not clear on "afterprint", which some browsers fire before they have rendered the pages.
for (const type of ["hashchange", "pointerdown", "keydown"]) {
  addEventListener(type, () => {
    getById("print-area").replaceChildren();
    document.adoptedStyleSheets = [];
  });
}
