"""Splices single-speaker recordings into interviews, so that each word's speaker is known."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.transcript import Span, Transcript, split_words

MAX_SPEECH_SECONDS = 60
PROMPT_WORD_COUNTS = (1, 1, 2, 2, 3, 4, 5, 6, 8, 10, 14)
SHARE_OF_TURNS_SCRIPTED = 0.7
SHARE_WITH_SELF_TALK = 0.3

# Model-written. Some deliberately use wordings that speechdx does not recognise as prompts.
PROMPTS = """Mhm. Okay. Good. Yes. Right. And? Anything else? Very good. Go on. Keep going.
All right. What happened next? Take your time. Is that all? Tell me more. That's the one.
What's going on here? And what about her? No need to rush. Can you say more? You're doing just fine.
What is the boy doing? What else do you see? And then what did she do? It does not have to be exact.
Is there anything else going on? Have a look at this side of it. How does the story come to an end?
Do you remember what happened at the ball? Some people find this one a little bit tricky.
Tell me everything you see going on in this picture.
Now I would like you to tell me as much of the story as you can.
This is only one of several things that we are going to do today.
I'm going to show you a picture and I want you to describe it for me."""
SELF_TALK = """Okay. What else? Let's see. Is that right? What is that? What do you call it?
I can't tell you what that is. Do you want me to go on?"""


@dataclass(frozen=True)
class Clip:
    audio: Audio
    transcript: Transcript


@dataclass(frozen=True)
class Interview:
    """`words` were recognised in the clips. In `scripted`, prompts and self-talk replace some."""

    audio: Audio
    words: tuple
    scripted: tuple


def splice(participant, examiner, examiner_share, rng, script=PROMPTS):
    """No audio is used twice, so a short clip makes a short interview."""
    total = min(
        MAX_SPEECH_SECONDS,
        sum_word_durations(participant.transcript.words) / (1 - examiner_share),
        sum_word_durations(examiner.transcript.words) / examiner_share,
    )
    prompts = _split_into_prompts(_sample_words(examiner, total * examiner_share, rng), rng)
    answers = _split_into_answers(
        _sample_words(participant, total * (1 - examiner_share), rng), len(prompts), rng
    )
    turns = []
    for prompt, answer in zip(prompts, answers, strict=True):
        pair = [(examiner, prompt, "examiner"), (participant, answer, "participant")]
        turns += [turn for turn in pair if turn[1]]
    if rng.random() < 0.3:  # The recording starts after the instruction.
        turns = turns[1:] + turns[:1]

    gains = {
        "participant": 0.05 / _compute_level(participant),
        "examiner": 0.05 / _compute_level(examiner) * 10 ** (rng.uniform(-12, 3) / 20),
    }
    parts, words, scripted, elapsed = [], [], [], 0.0
    for clip, turn, role in turns:
        gap = np.zeros(int(rng.choice([0.05, 0.2, 0.4, 0.8, 1.5]) * SAMPLE_RATE), np.float32)
        turn_samples = clip.audio.slice_samples(Span(turn[0].start, turn[-1].end)) * gains[role]
        shift = elapsed + len(gap) / SAMPLE_RATE - turn[0].start
        shifted_words = [
            replace(w, start=w.start + shift, end=w.end + shift, speaker=role) for w in turn
        ]
        parts += [gap, turn_samples]
        elapsed += (len(gap) + len(turn_samples)) / SAMPLE_RATE
        words += shifted_words
        scripted += _insert_scripted_line(shifted_words, role, script, rng)
    samples = np.concatenate(parts)
    samples += rng.normal(0, 3e-4, len(samples))
    return Interview(Audio(samples.astype(np.float32)), tuple(words), tuple(scripted))


def split_clip(clip):
    words = clip.transcript.words
    parts = (words[: len(words) * 2 // 3], words[len(words) * 2 // 3 :])
    return [Clip(clip.audio, replace(clip.transcript, words=part)) for part in parts]


def add_noise(clip, rng):
    """Add white noise, 15 dB below the speech."""
    noise = rng.normal(0, _compute_level(clip) * 10 ** (-15 / 20), len(clip.audio.samples))
    return replace(clip, audio=Audio(clip.audio.samples + noise.astype(np.float32)))


def apply_telephone_band(clip):
    samples = clip.audio.samples
    hertz = np.fft.rfftfreq(len(samples), 1 / SAMPLE_RATE)
    spectrum = np.fft.rfft(samples) * ((hertz > 300) & (hertz < 3400))
    return replace(clip, audio=Audio(np.fft.irfft(spectrum, len(samples))))


def sum_word_durations(words):
    return sum(word.span.duration for word in words)


def _sample_words(clip, seconds, rng):
    words = clip.transcript.words
    elapsed = np.cumsum([0, *(word.span.duration for word in words)])
    start = rng.uniform(0, max(0, elapsed[-1] - seconds))
    start_index, end_index = np.searchsorted(elapsed, [start, start + seconds])
    return words[start_index:end_index] or words[start_index - 1 : start_index]


def _split_into_prompts(words, rng):
    """Cut the words into prompts of at least 0.3 s, as no real prompt is shorter."""
    prompts = []
    while words:
        count = rng.choice(PROMPT_WORD_COUNTS)
        while count < len(words) and sum_word_durations(words[:count]) < 0.3:
            count += 1
        prompts.append(words[:count])
        words = words[count:]
    return prompts


def _split_into_answers(words, count, rng):
    """Cut the words into `count` answers, at pauses or punctuation.

    If there are too few boundaries, some answers are empty.
    """
    boundaries = [
        index + 1
        for index, (word, next_word) in enumerate(pairwise(words))
        if word.punctuation or next_word.start - word.end > 0.1
    ]
    cuts = sorted(rng.permutation(boundaries)[: count - 1].tolist())
    answers = [
        words[start_index:end_index] for start_index, end_index in pairwise([0, *cuts, len(words)])
    ]
    while len(answers) < count:
        answers.insert(rng.integers(len(answers)), ())
    return answers


def _insert_scripted_line(turn, role, script, rng):
    """At random, replace a turn's last words with a prompt, or with a patient's self-talk."""
    if role == "examiner" and rng.random() < SHARE_OF_TURNS_SCRIPTED:
        lines = _split_sentences(script)
        max_length = max(len(line) for line in lines if len(line) <= len(turn))
        lines = [line for line in lines if len(line) == max_length]
    elif role == "participant" and rng.random() < SHARE_WITH_SELF_TALK:
        lines = [line for line in _split_sentences(SELF_TALK) if len(line) <= len(turn)]
    else:
        return turn
    line = lines[rng.integers(len(lines))]
    prefix = turn[: -len(line)]
    if prefix:
        prefix[-1] = replace(prefix[-1], punctuation=".")
    word_pairs = zip(turn[-len(line) :], line, strict=True)
    return prefix + [
        replace(old, text=new.text, punctuation=new.punctuation) for old, new in word_pairs
    ]


def _split_sentences(text):
    return Transcript(tuple(split_words(text))).split_utterances()


def _compute_level(clip):
    return float(
        np.concatenate([clip.audio.slice_samples(span) for span in clip.transcript.voiced]).std()
    )
