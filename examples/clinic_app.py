"""Embeds speechdx in clinic software: one Screener, and one live session per patient.

A recording replaces the microphone here, so that the example runs anywhere.
"""

import sys
import wave
from pathlib import Path

import numpy as np

from speechdx import Screener

screener = Screener(task="cookie-theft")
screener.warm_up()  # Load the models at startup, before the first session.

recording = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("cookie_theft.wav")
with (
    wave.open(str(recording)) as microphone,
    screener.start(microphone.getframerate(), patient_id="demo-1") as session,
):
    # In a real program, this is the audio callback. A UI reads session.level and session.words.
    while block := microphone.readframes(1024):
        session.feed(np.frombuffer(block, np.int16))
    result = session.finish()

print(f"{result.outcome}: {result.summary}")
print(f"Information units: {result.measures['information_units'].value} of 23")
