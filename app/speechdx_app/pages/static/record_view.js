// What the screen shows while a task is being recorded.

import { getById, setHidden, setText } from "./dom.js";
import { announce, replaceFieldNames } from "./notifications.js";
import { formatClock } from "./time.js";

const BACKLOG_WARNING_SECONDS = 10;
const RECONNECT_ADVICE =
  "This tab holds the recording, and keeps trying, so do not close it. " +
  "You can also save the recording, and add that file to a new visit.";

export function showStarted(root) {
  root.classList.add("has-started", "is-recording");
  setHidden(root, "#stop, #go, #countdown, #partial-transcript", false);
  (getById("go") ?? getById("words")).focus();
  showWaiting(root);
}

export function showWaiting(root) {
  root.classList.remove("is-capturing");
  showState("Waiting for the microphone");
}

export function showCapturing(root) {
  root.classList.add("is-capturing");
  showState("Recording");
  announce("Recording.");
}

export function showStopped(root) {
  root.classList.remove("is-recording", "is-capturing");
  setHidden(root, "#stop, #go", true);
  getById("words").focus();
  showState("Stopped");
  getById("finishing").hidden = false;
  announce("Stopped. Scoring.");
}

export function showState(state) {
  setText(getById("clock-state"), state);
}

export function showBacklog(seconds) {
  showState(
    seconds > BACKLOG_WARNING_SECONDS ? "Recording. The words will catch up." : "Recording",
  );
}

/** `countdownEndSeconds` is null until the countdown has been started. */
export function showTime(seconds, countdownEndSeconds) {
  setText(getById("clock"), formatClock(seconds));
  const countdown = getById("countdown");
  if (countdownEndSeconds === null || countdown.matches(".is-expired")) return;
  const remainingSeconds = Math.max(0, Math.ceil(countdownEndSeconds - seconds));
  setText(countdown.firstElementChild, formatClock(remainingSeconds));
  if (remainingSeconds) return;
  countdown.classList.add("is-expired");
  setText(countdown.lastElementChild, "Time is up");
  announce("Time is up.");
}

export function showWords(words) {
  getById("words").textContent = words.map((word) => word.text + word.punctuation).join(" ");
  getById("words").scrollTop = getById("words").scrollHeight;
}

/** A null `error` hides the warning. */
export function showConnectionError(error) {
  getById("connection-error").hidden = !error;
  const text = error ? `${replaceFieldNames(error.message)} ${RECONNECT_ADVICE}` : "";
  setText(getById("connection-error").firstElementChild, text);
}
