// The transcript editor: selects, plays, retypes and reassigns words, and ticks items.

import { getById } from "./dom.js";
import { changeWord, getCorrectedWord, setTick } from "./edits.js";
import { on, onShortcut } from "./events.js";
import { addUnloadGuard } from "./navigation.js";
import { createPlayer } from "./player.js";

const OTHER_SPEAKER = { participant: "examiner", examiner: "participant" };

/** `log` is the visit's CorrectionLog. */
export function initEditor(root, signal, log) {
  const field = getById("retyped");
  let selectedId = null;
  let isDirty = false;
  const getSelectedWord = () => root.querySelector(`#${selectedId}`);
  const getWordState = (word) => getCorrectedWord(log.corrections, word);
  const audioPlayer = createPlayer(root, signal, getSelectedWord);

  function renderSelection() {
    for (const button of root.querySelectorAll('.lines [tabindex="0"]')) {
      button.tabIndex = -1;
      button.ariaCurrent = null;
    }
    const word = getSelectedWord();
    (word ?? root.querySelector(".word")).tabIndex = 0;
    if (!word) return;
    const { text, speaker } = getWordState(word);
    word.ariaCurrent = "true";
    field.closest("fieldset").disabled = false;
    field.placeholder = text ? "" : "Removed";
    if (!isDirty && field.value !== text) field.value = text;
    getById("switch").textContent = speaker === "examiner" ? "Patient said it" : "Examiner said it";
    getById("remove").textContent = text ? "Remove" : "Put back";
  }

  function selectWord(word) {
    commitTypedText();
    selectedId = word.id;
    renderSelection();
  }

  function changeWords(words, textOrSpeaker) {
    log.change((corrections) => {
      for (const word of words) changeWord(corrections, word, textOrSpeaker);
    });
  }

  /** Commits typed text when the selection or the focus moves, as a spreadsheet does. */
  function commitTypedText() {
    if (!isDirty) return;
    isDirty = false;
    const text = field.value.trim();
    if (text !== getWordState(getSelectedWord()).text) changeWords([getSelectedWord()], { text });
  }

  function focusTextField() {
    field.focus();
    field.select();
  }

  function switchSpeaker(words) {
    changeWords(words, { speaker: OTHER_SPEAKER[getWordState(words[0]).speaker] });
  }

  function toggleRemoved(word) {
    changeWords([word], { text: getWordState(word).text ? "" : word.dataset.originalText });
  }

  function handleKey(word, event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const nextWord = findAdjacentWord(word, event.key);
    if (nextWord) nextWord.focus();
    else if (event.key === "Enter") focusTextField();
    else if (["s", "S"].includes(event.key))
      switchSpeaker(event.shiftKey ? getLineWords(word) : [word]);
    else if (["Delete", "Backspace"].includes(event.key)) toggleRemoved(word);
    else return;
    event.preventDefault();
  }

  on(root, "focusin", ".word", selectWord);
  on(root, "click", ".word", (word) => {
    selectWord(word);
    audioPlayer.playWord(word);
  });
  on(root, "dblclick", ".word", focusTextField);
  on(root, "keydown", ".word", handleKey);
  on(root, "click", ".speaker-label", (label) => {
    const words = getLineWords(label);
    words[0].focus({ preventScroll: true });
    switchSpeaker(words);
  });

  on(root, "input", "#retyped", () => (isDirty = true));
  on(root, "focusout", "#retyped", commitTypedText);
  on(root, "submit", "#editor", () => getSelectedWord().focus());
  on(root, "keydown", "#retyped", (_, event) => {
    if (event.key !== "Escape") return;
    isDirty = false;
    getSelectedWord().focus();
  });
  signal.addEventListener("abort", commitTypedText);
  addUnloadGuard(() => isDirty, signal);

  on(root, "click", "#switch", () => switchSpeaker([getSelectedWord()]));
  on(root, "click", "#remove", () => toggleRemoved(getSelectedWord()));
  on(root, "change", ".ticks input", (checkbox) =>
    log.change((corrections) => setTick(corrections, checkbox)),
  );
  on(root, "click", "#checked", ({ dataset }, event) => {
    // Ignore a double click's second click, which would toggle it back.
    if (event.detail > 1) return;
    log.change((corrections) => (corrections.checked = dataset.marks === "checked"));
  });
  on(root, "click", "[data-restore]", (button) => {
    const word = getById(`word-${button.dataset.restore}`);
    // The redraw removes this button, so move the focus to the word, scrolling it into view.
    word.focus();
    changeWords([word], { text: word.dataset.originalText, speaker: word.dataset.originalSpeaker });
  });
  on(root, "click", "#undo", () => log.undo());
  onShortcut("z", signal, (event) => {
    if (event.target.matches("input:not([type=checkbox])")) return;
    // Otherwise the browser also undoes the last typing, whichever element has the focus.
    event.preventDefault();
    log.undo();
  });

  log.onChange = renderSelection;
  renderSelection();
}

const getLineWords = (button) => [...button.closest(".line").querySelectorAll(".word")];

/** Returns the word for an arrow, Home or End key. Skips labels, where Enter reassigns a line. */
function findAdjacentWord(word, key) {
  const line = word.closest(".line");
  const allWords = [...line.parentElement.querySelectorAll(".word")];
  return {
    ArrowLeft: allWords[allWords.indexOf(word) - 1],
    ArrowRight: allWords[allWords.indexOf(word) + 1],
    ArrowUp: line.previousElementSibling?.querySelector(".word"),
    ArrowDown: line.nextElementSibling?.querySelector(".word"),
    Home: allWords[0],
    End: allWords.at(-1),
  }[key];
}
