// Maps word buttons and item checkboxes to the API's `corrections` object.
// A value that equals the machine's has no entry there.

/** Reads `corrections` instead of the DOM, which may not be redrawn yet. */
export function getCorrectedWord(corrections, { dataset }) {
  const change = corrections.words.find(({ word }) => word === Number(dataset.index));
  return {
    text: change?.text ?? dataset.originalText,
    speaker: change?.speaker ?? dataset.originalSpeaker,
  };
}

export function changeWord(corrections, button, textOrSpeaker) {
  const { index, originalText, originalSpeaker } = button.dataset;
  const { text, speaker } = { ...getCorrectedWord(corrections, button), ...textOrSpeaker };
  const change = {
    word: Number(index),
    text: text === originalText ? null : text,
    speaker: speaker === originalSpeaker ? null : speaker,
  };
  corrections.words = corrections.words.filter(({ word }) => word !== change.word);
  if (change.text !== null || change.speaker !== null) corrections.words.push(change);
}

export function setTick(corrections, checkbox) {
  const { name, word } = checkbox.dataset;
  const tick = { name, counts: checkbox.checked, word: word ? Number(word) : null };
  const isCountedByMachine =
    "byClinician" in checkbox.dataset ? !checkbox.defaultChecked : checkbox.defaultChecked;
  corrections.ticks = corrections.ticks.filter(
    (existingTick) => existingTick.name !== name || existingTick.word !== tick.word,
  );
  if (tick.counts !== isCountedByMachine) corrections.ticks.push(tick);
}
