"""Results of every kind, with real measures and synthetic model output."""

from dataclasses import replace

import numpy as np

from measure_support import as_automatic, assess_transcript
from speechdx import messages
from speechdx.tasks.base import ValidationRules
from speechdx.tasks.registry import get_task
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.detail import Attention, Detail, Explanation
from speechdx.types.notice import Notice
from speechdx.types.provenance import Provenance
from speechdx.types.result import ModelResult, Result, Validation
from speechdx.types.speech import PoseTrack
from speechdx.types.transcript import Transcript, merge_spans, split_words
from support import EXAMPLES

STARTER = ModelResult(
    "starter",
    "simulated",
    ("text",),
    {"simulated_control": 0.8271, "simulated_impaired": 0.1729},
    {"semantic": 0.3, "dependency": 0.2, "cooccurrence": 0.5},
)
EVALUATED = replace(
    STARTER,
    name="memory-clinic",
    evidence="evaluated",
    scores={"control": 0.1729, "ad": 0.8271},
    validation=Validation("78 controls and 78 patients", 0.9, 0.85, 0.92),
)
APHASIA = replace(
    EVALUATED,
    modalities=("text", "audio", "gesture"),
    scores={"control": 0.1, "fluent": 0.7, "non_comprehension": 0.15, "non_fluent": 0.05},
    gates=None,
    aphasia_type="fluent",
)


def make_interview(task="cookie-theft", start=0.0, repeats=1, *, automatic=True):
    """An examiner's prompt, then the task's example, with a pause at each punctuation mark."""
    text = (EXAMPLES / f"{task.replace('-', '_')}.txt").read_text()
    prompt = split_words("Tell me about the girl.", "examiner")
    words, time = [], start + 1
    for index, word in enumerate(prompt + split_words(text) * repeats):
        confidence = 0.2 if index % 40 == 9 else 0.9
        words.append(replace(word, start=time, end=round(time + 0.25, 3), confidence=confidence))
        pause = 2.5 if index % 50 == 30 else 0.5 * bool(word.punctuation)
        time = round(time + 0.25 + pause, 3)
    transcript = Transcript(tuple(words), tuple(merge_spans(word.span for word in words)))
    return as_automatic(transcript) if automatic else transcript


def make_result(runtime, transcript, *, task="cookie-theft", outcome="unvalidated", model=STARTER):
    assessed_task = get_task(task)
    if outcome == "not_scored":
        # Force a rejection, so that the measures are those of a rejected result.
        rejecting_rules = ValidationRules(min_words=len(transcript.words) + 1)
        assessed_task = replace(assessed_task, validation_rules=rejecting_rules, standard=None)
    reason = {"unvalidated": "simulated_model", "not_scored": "too_few_words"}.get(outcome)
    assessment = assess_transcript(runtime, transcript, assessed_task)
    return Result(
        source="visits/recording.wav",
        task=task,
        outcome=outcome,
        summary=messages.format_summary(outcome, model),
        reasons=(Notice(reason, "The reason."),) if reason else (),
        warnings=(Notice("clipping", "The recording is clipped."),),
        model=model,
        measures=assessment.measures,
        finding=assessment.finding,
        no_finding=assessment.no_finding,
        transcript=transcript,
        patient_id="P-0042",
        date="2027-01-02T09:30:00+01:00",
        provenance=Provenance({"speechdx": "0.1.0"}, {}, {}),
    )


def add_detail(result, start=0.0):
    """Add audio with a tone wherever there is speech, and random data for the report's figures."""
    rng = np.random.default_rng(0)
    transcript = result.transcript
    end = transcript.voiced[-1].end + 1
    audio = Audio(np.zeros(round((end - start) * SAMPLE_RATE), np.float32), start)
    for span in transcript.voiced:
        audio.slice_samples(span)[:] = 0.1 * np.sin(np.arange(len(audio.slice_samples(span))) / 6)
    participant_indices = [
        index for index, word in enumerate(transcript.words) if word.speaker == "participant"
    ]
    if result.task == "cookie-theft":
        graphs = {
            view: rng.choice(participant_indices, (len(participant_indices), 2))
            for view in STARTER.gates
        }
        influence = dict(
            zip(
                participant_indices, rng.normal(size=len(participant_indices)).tolist(), strict=True
            )
        )
        return replace(result, detail=Detail(audio, None, Explanation(graphs, influence)))
    times = np.arange(start, end, 0.2, dtype=np.float32)
    landmarks = 0.6 + 0.7 * np.sin(times[:, None, None] * rng.random((1, 23, 3)))
    pose = PoseTrack(times, landmarks, np.ones((len(times), 23)), times % 20 < 17)
    chunks = [
        participant_indices[offset : offset + 50]
        for offset in range(0, len(participant_indices), 50)
    ]
    attention = tuple(
        Attention(
            tuple(transcript.words[index].form for index in chunk),
            rng.dirichlet(np.ones(len(chunk)), len(chunk)),
        )
        for chunk in chunks
    )
    return replace(result, detail=Detail(audio, pose, Explanation(attention=attention)))
