// Streams a recording to its visit. Buffers every block, to resend lost audio after a reconnect.

import { ApiError, callApi, getToken, UNREACHABLE_ERROR } from "./api.js";
import { sleep } from "./time.js";

const RETRY_SECONDS = 1;
const RECORDING_MISMATCH_ERROR = new ApiError({
  code: "conflict",
  message: "Something else has been recorded into this visit.",
});

export class LiveRecording {
  #blocks = [];
  #sampleCount = 0;
  /** The visit's sample count before this recording. Null until the first `ready` message. */
  #initialSampleCount = null;
  #socket = null;
  #isReady = false;
  #hasConnectionError = false;
  #isStopped = false;
  #hasSentStop = false;
  #isAborted = false;

  /** `onConnectionError` gets an ApiError while audio is not being saved, and null on recovery. */
  constructor(visit, sampleRate, { onMessage, onConnectionError }) {
    Object.assign(this, { visit, sampleRate, onMessage, onConnectionError });
    /** Resolves when the server has finished with the recording, or after `abort`. */
    this.ended = this.#runReconnectLoop();
  }

  get seconds() {
    return (this.#sampleCount + this.#initialSampleCount) / this.sampleRate;
  }

  /** Whether blocks are currently reaching the server. */
  get isConnected() {
    return this.#isReady && !this.#hasConnectionError;
  }

  add(block) {
    if (this.#isStopped) return;
    this.#blocks.push(block);
    this.#sampleCount += block.length;
    if (this.#isReady) this.#socket.send(block);
  }

  stop() {
    this.#isStopped = true;
    if (!this.#isReady) return;
    this.#socket.send(JSON.stringify({ type: "stop" }));
    this.#hasSentStop = true;
  }

  abort() {
    this.#isAborted = true;
    this.#socket?.close();
  }

  toWav() {
    const byteCount = 2 * this.#sampleCount;
    const [rate, pcmMono, twoBytes16Bits] = [this.sampleRate, 0x10001, 0x100002];
    const format = new Uint32Array([16, pcmMono, rate, 2 * rate, twoBytes16Bits]);
    const header = ["RIFF", new Uint32Array([36 + byteCount]), "WAVEfmt ", format];
    return new Blob([...header, "data", new Uint32Array([byteCount]), ...this.#blocks], {
      type: "audio/wav",
    });
  }

  async #runReconnectLoop() {
    while (!this.#isAborted) {
      const connectionError = await this.#connect();
      if (!connectionError || this.#isAborted) return;
      const visitOrError = await callApi("GET", `/visits/${this.visit}`).catch((error) => error);
      // The server may have finished, with only its last message lost.
      const hasEnded = ["scored", "failed"].includes(visitOrError.state);
      if (this.#isAborted || (this.#hasSentStop && hasEnded)) return;
      this.#hasConnectionError = true;
      // A failed WebSocket handshake gives no cause, such as a stale token, so prefer the GET's.
      this.onConnectionError(visitOrError instanceof ApiError ? visitOrError : connectionError);
      await sleep(RETRY_SECONDS);
    }
  }

  /** Resolves with null after the result, or else with an ApiError. */
  #connect() {
    // A subprotocol cannot contain parentheses, which encodeURIComponent does not escape.
    const encodedToken = encodeURIComponent(getToken()).replace(/[()]/g, escape);
    const socket = new WebSocket(`ws://${location.host}/api/v1/live`, [
      "speechdx",
      `bearer.${encodedToken}`,
    ]);
    this.#socket = socket;
    socket.onopen = () => {
      const start = { visit: this.visit, sample_rate: this.sampleRate };
      socket.send(JSON.stringify({ ...start, follows_on: this.#initialSampleCount !== null }));
    };
    return new Promise((resolve) => {
      const closeConnection = (connectionError) => {
        this.#isReady = false;
        socket.onclose = socket.onmessage = null;
        socket.close();
        resolve(connectionError);
      };
      socket.onclose = () => closeConnection(UNREACHABLE_ERROR);
      socket.onmessage = ({ data }) => {
        const message = JSON.parse(data);
        if (message.type === "result") closeConnection(null);
        else if (message.type === "error") closeConnection(new ApiError(message));
        else if (message.type !== "ready") this.#handleMessage(message);
        else if (!this.#resendMissingSamples(message.samples))
          closeConnection(RECORDING_MISMATCH_ERROR);
      };
    });
  }

  #handleMessage(message) {
    if (this.#isAborted) return;
    this.#hasConnectionError = false;
    this.onConnectionError(null);
    this.onMessage(message);
  }

  /** Returns false if `storedSampleCount` cannot be a prefix of this recording. */
  #resendMissingSamples(storedSampleCount) {
    this.#initialSampleCount ??= storedSampleCount;
    let skipCount = storedSampleCount - this.#initialSampleCount;
    if (skipCount < 0 || skipCount > this.#sampleCount) return false;
    for (const block of this.#blocks) {
      if (skipCount < block.length) this.#socket.send(block.subarray(Math.max(0, skipCount)));
      skipCount -= block.length;
    }
    this.#isReady = true;
    if (this.#isStopped) this.stop();
    return true;
  }
}
