// The level meter, and the microphone status messages that it derives.

import { getById } from "./dom.js";

const RANGE_DB = 60;
// Meter values, where 0 to 1 spans RANGE_DB.
const SPEECH_LEVEL = 0.5;
const CLIPPING_LEVEL = 0.999;
const WINDOW_BLOCKS = 50;

export class LevelMeter {
  #meter = getById("level");
  #recentLevels = [];

  add(block) {
    this.#recentLevels = [...this.#recentLevels.slice(1 - WINDOW_BLOCKS), computeLevel(block)];
    this.#meter.value = Math.max(...this.#recentLevels.slice(-2));
  }

  reset() {
    this.#recentLevels = [];
    this.#meter.value = 0;
  }

  /** The status message before a recording starts. */
  get setupMessage() {
    const maxLevel = Math.max(...this.#recentLevels);
    if (maxLevel >= CLIPPING_LEVEL) return "Too loud. Move the microphone away, or turn it down.";
    if (maxLevel >= SPEECH_LEVEL) return "The microphone works, and the level is good.";
    if (this.#recentLevels.length < WINDOW_BLOCKS) return "Ask the patient to say a few words.";
    return "Little is heard. If they are speaking, move closer or choose another microphone.";
  }

  /** The status message during a recording, when only digital silence is an error. */
  get recordingMessage() {
    const isSilent =
      this.#recentLevels.length === WINDOW_BLOCKS && Math.max(...this.#recentLevels) === 0;
    return isSilent ? "The microphone gives no sound at all. Is it muted?" : "";
  }
}

/** Returns the peak level on a decibel scale: 0 at -RANGE_DB dBFS or below, 1 at full scale. */
function computeLevel(block) {
  const peak = block.reduce((maximum, sample) => Math.max(maximum, Math.abs(sample)), 0) / 32767;
  return Math.max(0, 1 + (20 * Math.log10(peak)) / RANGE_DB);
}
