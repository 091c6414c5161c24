// Screens a recording through `speechdx serve`, as an upload and then as a live stream.
//
//   SPEECHDX_TOKEN=secret speechdx serve --no-browser
//   SPEECHDX_TOKEN=secret node examples/client.mjs examples/cookie_theft.wav
//
// It needs Node.js 26.

import { readFile } from "node:fs/promises";
import { basename } from "node:path";

const [path, server = "127.0.0.1:8765"] = process.argv.slice(2);
const token = process.env.SPEECHDX_TOKEN;
const options = { task: "cookie-theft", patient_id: "P-17", age: 74 };

async function screenUpload(name, bytes) {
  const body = new FormData();
  body.append("file", new Blob([bytes]), name);
  for (const [key, value] of Object.entries(options)) body.append(key, value);
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`http://${server}/api/v1/screenings`, { method: "POST", headers, body });
  const payload = await response.json();
  if (!response.ok) throw new Error(`${payload.code}: ${payload.message}`);
  return payload;
}

/** `pcm` is 16-bit mono. Send a microphone's blocks in the same way, as they arrive. */
function screenStream(pcm, sampleRate) {
  const protocols = ["speechdx", `bearer.${encodeURIComponent(token)}`];
  const socket = new WebSocket(`ws://${server}/api/v1/live`, protocols);
  return new Promise((resolve, reject) => {
    socket.onerror = socket.onclose = () => reject(new Error("The connection ended early."));
    socket.onopen = () => socket.send(JSON.stringify({ ...options, sample_rate: sampleRate }));
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type === "ready") {
        const blockBytes = 2 * sampleRate;
        for (let offset = 0; offset < pcm.length; offset += blockBytes) {
          socket.send(pcm.subarray(offset, offset + blockBytes));
        }
        socket.send(JSON.stringify({ type: "stop" }));
      }
      if (message.type === "words") console.log(`${message.words.length} words so far`);
      if (message.type === "result") resolve(message.result);
      if (message.type === "error") reject(new Error(`${message.code}: ${message.message}`));
    };
  });
}

function printResult(label, { outcome, measures, warnings, disclaimer }) {
  const units = measures.information_units;
  console.log(`${label}: ${outcome}. ${units ? `${units.label}: ${units.value} ${units.unit}` : ""}`);
  for (const warning of warnings) console.log(`  Check: ${warning.message}`);
  console.log(`  ${disclaimer}`);
}

const file = await readFile(path);
printResult("Upload", await screenUpload(basename(path), file));
// A canonical WAV header has the sample rate at byte 24, and the samples start at byte 44.
const isCanonicalWav = file.toString("latin1", 36, 40) === "data";
if (isCanonicalWav && file.readUInt16LE(22) === 1 && file.readUInt16LE(34) === 16) {
  printResult("Live", await screenStream(file.subarray(44), file.readUInt32LE(24)));
} else {
  console.log("Live: left out, as this example streams only a plain 16-bit mono WAV file.");
}
