// The recording screen: the microphone check, and then the live recording.

import { callApi } from "./api.js";
import { getById, readFormValues, setText } from "./dom.js";
import { on, onExclusive } from "./events.js";
import { saveBlob } from "./export.js";
import { initFileDrop } from "./file_drop.js";
import { LevelMeter } from "./level_meter.js";
import { LiveRecording } from "./live.js";
import { listMicrophones, openMicrophone } from "./microphone.js";
import { addUnloadGuard, navigateTo, setNavigationGuard } from "./navigation.js";
import { showConfirmDialog, showError } from "./notifications.js";
import { initPicture } from "./picture.js";
import * as view from "./record_view.js";
import { initDeleteButton } from "./visit_actions.js";
import { confirmRecordingDate, initVisitForm, refreshToday } from "./visit_form.js";

const AUDIO_TIMEOUT_MS = 2000;
const NO_AUDIO_MESSAGE =
  "No sound is reaching this page, so nothing is being recorded. Check the microphone. " +
  "Some browsers also need speakers or headphones to be connected.";

export function initRecordScreen(root, signal) {
  const { patient, task, sampleRate, maxMinutes } = root.dataset;
  const meter = new LevelMeter();
  const microphoneStatus = getById("microphone-status");
  let microphone = null;
  let recording = null;
  let countdownEndSeconds = null;
  let audioTimer = null;
  /** Whether blocks are being added to `recording`. */
  let isCapturing = false;
  let lastStep = Promise.resolve();
  const isRecording = () => root.matches(".is-recording");

  /** Serializes steps: a permission prompt can block one, and two open microphones both record. */
  function enqueueStep(step) {
    lastStep = lastStep.catch(() => null).then(() => recording || step());
    return lastStep;
  }

  async function ensureVisit() {
    if (root.dataset.visit) return root.dataset.visit;
    await refreshToday(root);
    const form = root.querySelector("#options");
    if (!form.reportValidity()) throw new Error("Give the date of the visit: today, or earlier.");
    const options = { task, ...readFormValues(form) };
    return (await callApi("POST", `/patients/${patient}/visits`, options)).id;
  }

  async function startMicrophone(deviceId) {
    await closeMicrophone();
    setText(microphoneStatus, "Opening the microphone. If the browser asks, allow it.");
    const rate = Number(sampleRate) || undefined;
    try {
      microphone = await openMicrophone({ deviceId, sampleRate: rate, onBlock, onUnplugged });
    } finally {
      setText(microphoneStatus, "");
    }
    if (signal.aborted) return closeMicrophone();
    restartAudioTimer();
    const activeDeviceId = microphone.deviceId;
    const deviceOptions = (await listMicrophones()).map(
      ({ label, deviceId }) => new Option(label, deviceId, false, deviceId === activeDeviceId),
    );
    root.querySelector("#devices select").replaceChildren(...deviceOptions);
    root.querySelector("#devices").hidden = deviceOptions.length < 2;
  }

  async function closeMicrophone() {
    const activeMicrophone = microphone;
    microphone = null;
    restartAudioTimer();
    await activeMicrophone?.close();
    meter.reset();
  }

  function restartAudioTimer() {
    clearTimeout(audioTimer);
    microphoneStatus.className = "note";
    if (microphone) audioTimer = setTimeout(onAudioTimeout, AUDIO_TIMEOUT_MS);
  }

  function onAudioTimeout() {
    isCapturing = false;
    meter.reset();
    setText(microphoneStatus, NO_AUDIO_MESSAGE);
    microphoneStatus.className = "warnings";
    if (isRecording()) view.showWaiting(root);
  }

  function onBlock(block) {
    if (signal.aborted) return;
    restartAudioTimer();
    meter.add(block);
    setText(microphoneStatus, recording ? meter.recordingMessage : meter.setupMessage);
    if (!recording) return;
    recording.add(block);
    if (!isCapturing && isRecording()) view.showCapturing(root);
    isCapturing = true;
    view.showTime(recording.seconds, countdownEndSeconds);
    if (recording.seconds >= 60 * maxMinutes) stopRecording();
  }

  async function onUnplugged() {
    // Otherwise the dead track's silence would be recorded as a pause.
    await closeMicrophone();
    if (signal.aborted) return;
    setText(microphoneStatus, "");
    let advice = "Plug it in again.";
    if (isRecording() && recording.isConnected) {
      // Aborting navigates to the unfinished visit, which can be scored or continued.
      recording.abort();
      advice = "Plug it in again to continue, or score what was recorded.";
    } else if (isRecording()) {
      view.showState("Nothing more is being recorded");
      advice = "Choose “Stop and score” to keep what was recorded.";
    }
    showError(new Error(`The microphone was unplugged. ${advice}`));
  }

  async function startRecording() {
    if (!root.dataset.visit && !(await confirmRecordingDate(root))) return;
    if (!microphone) await startMicrophone();
    if (signal.aborted) return;
    const visit = await ensureVisit();
    if (signal.aborted) return;
    if (!microphone) return navigateTo(`/visits/${visit}`);
    // A reload then leads to the unfinished visit.
    history.replaceState(null, "", `#/visits/${visit}`);
    const onConnectionError = view.showConnectionError;
    recording = new LiveRecording(visit, microphone.sampleRate, { onMessage, onConnectionError });
    recording.ended.then(() => {
      if (signal.aborted) return;
      setNavigationGuard(null);
      navigateTo(`/visits/${visit}`);
    });
    setNavigationGuard(confirmLeaving);
    addUnloadGuard(() => true, signal);
    view.showStarted(root);
    acquireWakeLock(signal);
  }

  function confirmLeaving() {
    const text = recording.isConnected
      ? "It ends here. What was recorded is kept, and you can finish the visit later."
      : "Some of it is only in this tab, and is lost unless you have saved it as a file.";
    return showConfirmDialog("Leave this recording?", text, "Leave");
  }

  async function stopRecording() {
    if (!isRecording()) return;
    view.showStopped(root);
    await closeMicrophone();
    recording.stop();
  }

  function onMessage(message) {
    if (message.type === "words") view.showWords(message.words);
    else if (isRecording() && isCapturing && microphone) view.showBacklog(message.backlog_seconds);
  }

  function startCountdown() {
    countdownEndSeconds = recording.seconds + Number(getById("countdown").dataset.seconds);
    getById("go").disabled = true;
    getById("words").focus();
  }

  initPicture(root, signal);
  if (!root.dataset.visit) initVisitForm(root, signal);
  if (getById("drop")) initFileDrop(root, signal, ensureVisit);
  initDeleteButton(root);
  onExclusive(root, "click", "#check", () =>
    enqueueStep(() => startMicrophone(microphone?.deviceId)),
  );
  on(root, "change", "#devices select", (select) =>
    enqueueStep(() => startMicrophone(select.value)),
  );
  onExclusive(root, "click", "#start", () => enqueueStep(startRecording));
  // These buttons replace Start, so ignore a double click's second click.
  on(root, "click", "#stop", (_, event) => event.detail < 2 && stopRecording());
  on(root, "click", "#go", (_, event) => event.detail < 2 && startCountdown());
  on(root, "click", "#save-recording", () => saveBlob(recording.toWav(), "recording.wav"));
  signal.addEventListener("abort", () => {
    recording?.abort();
    closeMicrophone();
  });
}

async function acquireWakeLock(signal) {
  const lock = await navigator.wakeLock?.request().catch(() => null);
  signal.addEventListener("abort", () => lock?.release());
}
