// A visit's corrections: saves changes in order, redraws the screen, and keeps the undo stack.

import { callApi, fetchScreen } from "./api.js";
import { getById } from "./dom.js";
import { addUnloadGuard, navigateTo, setNavigationGuard, setPendingSave } from "./navigation.js";
import { announce, clearError, showConfirmDialog, showError } from "./notifications.js";
import { redrawParts, waitForClickEnd } from "./redraw.js";

const STALE_MESSAGE =
  "This visit was changed elsewhere, perhaps in another tab, so your change was not saved.";

export class CorrectionLog {
  #root;
  #signal;
  #savedCorrections;
  #undoStack = [];
  #pendingCount = 0;
  /** The error of the last save, or null if it succeeded. */
  #saveError = null;
  /** Resolves when every save so far has succeeded or failed. */
  #settled = Promise.resolve();
  /** Called when `corrections` has changed, and after each redraw. */
  onChange = () => {};

  constructor(root, signal) {
    const { visit, revision, corrections } = root.dataset;
    this.#root = root;
    this.#signal = signal;
    this.path = `/visits/${visit}`;
    this.revision = Number(revision);
    /** Includes the changes that are not saved yet. */
    this.corrections = this.#savedCorrections = JSON.parse(corrections);
    addUnloadGuard(() => this.hasUnsavedChanges, signal);
    document.addEventListener("visibilitychange", () => this.#reloadIfStale(), { signal });
  }

  get hasUnsavedChanges() {
    return this.corrections !== this.#savedCorrections;
  }

  /** Waits for pending saves, and retries a failed one. Throws unless every change is saved. */
  async flush() {
    await this.#settled;
    if (this.#saveError && this.hasUnsavedChanges) this.#save(this.corrections);
    await this.#settled;
    if (this.#saveError) throw this.#saveError;
  }

  /** `edit` mutates a copy of the corrections. */
  change(edit) {
    const editedCorrections = structuredClone(this.corrections);
    edit(editedCorrections);
    if (JSON.stringify(editedCorrections) === JSON.stringify(this.corrections)) return;
    this.#undoStack.push(this.corrections);
    this.#save(editedCorrections);
  }

  undo() {
    if (this.#undoStack.length) this.#save(this.#undoStack.pop());
  }

  #save(corrections) {
    this.corrections = corrections;
    this.#updatePendingCount(+1);
    this.onChange();
    clearError();
    this.#settled = this.#settled.then(async () => {
      // Skip a superseded change: a later one includes it, or a conflict has rolled it back.
      if (corrections === this.corrections) await this.#send(corrections);
      this.#updatePendingCount(-1);
    });
    setPendingSave(this.#settled);
  }

  async #send(corrections) {
    try {
      const change = { revision: this.revision, corrections };
      if (corrections !== this.#savedCorrections)
        this.revision = (await callApi("PUT", `${this.path}/corrections`, change)).revision;
      this.#savedCorrections = corrections;
    } catch (error) {
      if (error.code === "stale") return this.#rollBack();
      return this.#setSaveError(new Error(`Your change was not saved. ${error.message}`));
    }
    this.#setSaveError(null);
    try {
      if (await this.#draw()) announce(`Saved. ${getById("running-score").textContent}`);
    } catch (error) {
      showError(new Error(`Your change was saved, but it cannot be shown. ${error.message}`));
    }
  }

  /** Unsaved changes stay in `corrections`, so that the next save includes them. */
  #setSaveError(error) {
    this.#saveError = error;
    if (error) showError(error);
    if (this.#signal.aborted) return;
    const canRetry = Boolean(error) && this.hasUnsavedChanges;
    const retryButton = this.#root.querySelector("#retry-save");
    if (!canRetry && retryButton.matches(":focus")) this.#root.querySelector("#undo").focus();
    retryButton.hidden = !canRetry;
    const text = "Your last changes to this visit were not saved, and will be lost.";
    const confirmLeaving = () => showConfirmDialog("Leave without saving?", text, "Leave");
    setNavigationGuard(canRetry ? confirmLeaving : null);
  }

  /** After a conflict, word indexes may differ, so the typed text is quoted instead of retried. */
  async #rollBack() {
    const savedWords = this.#savedCorrections.words;
    const typedTexts = this.corrections.words
      .filter(({ word, text }) => text && text !== savedWords.find((w) => w.word === word)?.text)
      .map(({ text }) => ` You typed “${text}”.`);
    this.#undoStack = [];
    this.corrections = this.#savedCorrections;
    for (const checkbox of this.#root.querySelectorAll(".ticks input"))
      checkbox.checked = checkbox.defaultChecked;
    if (!this.#signal.aborted) this.onChange();
    this.#setSaveError(new Error(STALE_MESSAGE + typedTexts.join("")));
    await this.#draw().catch(() => null);
  }

  /** Resolves with false if a later change or a navigation has superseded this redraw. */
  async #draw() {
    const isSuperseded = () => this.hasUnsavedChanges || this.#signal.aborted;
    if (isSuperseded()) return false;
    const screen = await fetchScreen(this.path);
    await waitForClickEnd(this.#root);
    if (isSuperseded()) return false;
    const { screen: name, revision } = screen.firstElementChild.dataset;
    if (name !== "visit" || Number(revision) !== this.revision) {
      // Another tab may have changed the options, and so every word. Reload the whole screen.
      navigateTo(this.path);
      return false;
    }
    redrawParts(this.#root, screen, this.onChange);
    return true;
  }

  async #reloadIfStale() {
    if (document.hidden) return;
    const { revision } = this;
    const storedVisit = await callApi("GET", this.path).catch(() => null);
    const isSaved = !this.#pendingCount && !this.hasUnsavedChanges;
    const isIdle = isSaved && !this.#signal.aborted && revision === this.revision;
    if (storedVisit && isIdle && storedVisit.revision !== revision) navigateTo(this.path);
  }

  #updatePendingCount(delta) {
    this.#pendingCount += delta;
    this.#root.querySelector("#editor").ariaBusy = this.#pendingCount ? "true" : null;
    // Not `disabled`, which would drop the focus after the last undo.
    this.#root.querySelector("#undo").ariaDisabled = this.#undoStack.length ? null : "true";
  }
}
