// Plays a visit's recording, and highlights the current word.

import { fetchObjectUrl } from "./api.js";
import { getById } from "./dom.js";
import { on } from "./events.js";
import { showError } from "./notifications.js";

// Padding on each side of a played word, because word timestamps are approximate.
const MARGIN_SECONDS = 0.12;

/** Shows the native audio controls on a screen with no transcript, if the visit has audio. */
export async function initNativePlayer(root, signal) {
  const audio = root.querySelector("audio");
  if (!audio) return;
  const url = await fetchObjectUrl(`/visits/${root.dataset.visit}/audio`).catch(() => null);
  if (!url) return;
  Object.assign(audio, { src: url, hidden: false });
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
}

export function createPlayer(root, signal, getSelectedWord) {
  if (!("hasAudio" in root.dataset)) return { playWord() {} };
  const audio = new Audio();
  const offset = Number(root.dataset.audioStart);
  let stopSeconds = Infinity;
  let highlightedWord = null;

  async function play(startSeconds, endSeconds) {
    stopSeconds = endSeconds;
    await audioLoaded;
    if (signal.aborted) return;
    if (startSeconds !== null) audio.currentTime = Math.max(0, startSeconds - offset);
    // `play` rejects when a click on another word interrupts it, which is expected.
    await audio.play().catch(() => null);
  }

  function updateHighlight() {
    const position = audio.currentTime + offset;
    if (position >= stopSeconds) audio.pause();
    const words = [...root.querySelectorAll(".word[data-start]")];
    const currentWord = audio.paused
      ? null
      : words.findLast((word) => word.dataset.start <= position);
    if (currentWord !== highlightedWord) {
      highlightedWord?.classList.remove("playing");
      if (stopSeconds === Infinity) currentWord?.classList.add("playing");
      highlightedWord = currentWord;
    }
    if (!audio.paused) requestAnimationFrame(updateHighlight);
  }

  const button = getById("play");
  const audioLoaded = fetchObjectUrl(`/visits/${root.dataset.visit}/audio`).then((url) => {
    audio.src = url;
    button.disabled = false;
  }, showError);
  audio.onplay = () => {
    if (stopSeconds === Infinity) button.textContent = "Pause";
    updateHighlight();
  };
  audio.onpause = () => (button.textContent = "Play");
  let lastStart = null;
  on(root, "click", "#play", () => {
    if (!audio.paused && stopSeconds === Infinity) return audio.pause();
    audio.pause();
    // Resume from the paused position, unless another word has been selected since.
    const start = getSelectedWord()?.dataset.start ?? null;
    const startSeconds =
      start === lastStart && stopSeconds === Infinity ? null : start - MARGIN_SECONDS;
    lastStart = start;
    return play(startSeconds, Infinity);
  });
  on(root, "click", "#timeline [data-time]", ({ dataset }) => {
    audio.pause();
    return play(Number(dataset.time), Infinity);
  });
  signal.addEventListener("abort", () => {
    audio.pause();
    audioLoaded.then(() => URL.revokeObjectURL(audio.src));
  });

  return {
    playWord({ dataset: { start, end } }) {
      audio.pause();
      if (start) play(start - MARGIN_SECONDS, Number(end) + MARGIN_SECONDS);
    },
  };
}
