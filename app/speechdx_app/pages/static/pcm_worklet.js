// An AudioWorklet that posts the microphone's samples as blocks of 16-bit PCM.

const BLOCKS_PER_SECOND = 10;

registerProcessor(
  "pcm",
  class extends AudioWorkletProcessor {
    block = new Int16Array(Math.round(sampleRate / BLOCKS_PER_SECOND));
    sampleCount = 0;

    constructor() {
      super();
      this.port.onmessage = () => this.flushBlock({ isLast: true });
    }

    process([[samples = []]]) {
      for (const sample of samples) {
        this.block[this.sampleCount++] = Math.round(32767 * Math.max(-1, Math.min(1, sample)));
        if (this.sampleCount === this.block.length) this.flushBlock({ isLast: false });
      }
      return true;
    }

    flushBlock({ isLast }) {
      this.port.postMessage({ block: this.block.slice(0, this.sampleCount), isLast });
      this.sampleCount = 0;
    }
  },
);
