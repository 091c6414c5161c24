// Captures the microphone as blocks of 16-bit PCM.

import { sleep } from "./time.js";

const ERROR_MESSAGES = {
  NotAllowedError:
    "The microphone is blocked. Allow it with the icon beside the page's address, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
  OverconstrainedError: "That microphone is no longer there. Choose another.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};
const FLUSH_TIMEOUT_SECONDS = 0.5;

/** `sampleRate` defaults to the device's. `onUnplugged` is called if the track ends. */
export async function openMicrophone({ deviceId, sampleRate, onBlock, onUnplugged }) {
  // These filters would suppress quiet speech, or alter the voice that is measured.
  const rawConstraints = {
    echoCancellation: false,
    noiseSuppression: false,
    autoGainControl: false,
  };
  const audio = { ...rawConstraints, deviceId: deviceId && { exact: deviceId } };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(ERROR_MESSAGES[error.name] ?? `The microphone cannot be used: ${error.name}.`);
  });
  const [track] = stream.getAudioTracks();
  track.onended = onUnplugged;
  const context = new AudioContext({ sampleRate });
  await context.audioWorklet.addModule("/static/pcm_worklet.js");
  const monoOptions = { channelCount: 1, channelCountMode: "explicit" };
  const node = new AudioWorkletNode(context, "pcm", monoOptions);
  const lastBlock = new Promise((resolve) => {
    node.port.onmessage = ({ data }) => {
      onBlock(data.block);
      if (data.isLast) resolve();
    };
  });
  // The node outputs silence. Without a connected output, the browser may never run it.
  context.createMediaStreamSource(stream).connect(node).connect(context.destination);
  // A context may start suspended. Not awaited: without an output device, it may never settle.
  context.resume().catch(() => null);

  return {
    sampleRate: context.sampleRate,
    deviceId: track.getSettings().deviceId,
    async close() {
      node.port.postMessage("stop");
      await Promise.race([lastBlock, sleep(FLUSH_TIMEOUT_SECONDS)]);
      node.port.onmessage = null;
      track.stop();
      if (context.state !== "closed") context.close();
    },
  };
}

export async function listMicrophones() {
  const devices = await navigator.mediaDevices.enumerateDevices();
  return devices.filter((device) => device.kind === "audioinput");
}
