import numpy as np
import pytest

from measure_support import as_automatic
from speechdx.measures.gesture import GESTURE_MEASURES, HAND_LANDMARKS, compute_gesture_measures
from speechdx.scoring.assessment import assess
from speechdx.tasks.discourse.cinderella import TASK
from speechdx.types.speech import PoseTrack, SpeechSample
from speechdx.types.transcript import Span, Transcript, Word

TRANSCRIPT = Transcript(
    (Word("she", 0, 4), Word("danced", 6, 10), Word("good", 11, 15, "examiner")),
    (Span(0, 4), Span(6, 10), Span(11, 15)),
)


def make_waving_track(start, end, rate=4):
    """From `start` to `end`, the right hand draws a circle each second, one shoulder width across.

    The left hand only jitters.
    """
    times = np.arange(0, 15, 1 / rate)
    landmarks = np.random.default_rng(0).normal(0, 0.01, (len(times), 23, 3))
    angles = 2 * np.pi * np.clip(times, start, end)
    landmarks[:, HAND_LANDMARKS["right"], :2] += np.c_[np.cos(angles), np.sin(angles)][:, None] / 2
    return PoseTrack(
        times.astype(np.float32),
        landmarks.astype(np.float32),
        np.ones((len(times), 23), np.float32),
        np.ones(len(times), bool),
    )


def compute_measure_values(track, transcript=TRANSCRIPT):
    measures = compute_gesture_measures(SpeechSample("video", transcript, pose=track))
    return {name: measure.value for name, measure in measures.items()}


@pytest.mark.parametrize("rate", [3, 4, 10, 30])
def test_each_hand_has_its_own_moving_fraction_at_any_frame_rate(rate):
    actual = compute_measure_values(make_waving_track(0, 2, rate))
    assert actual["right_hand_moving"] == pytest.approx(0.25, abs=0.03)
    assert actual["left_hand_moving"] == actual["right_hand_moving_in_pauses"] == 0


def test_movement_in_a_pause_is_counted_separately():
    actual = compute_measure_values(make_waving_track(4, 6))
    assert (actual["right_hand_moving"], actual["right_hand_moving_in_pauses"]) == (0, 1)


def test_movement_while_the_examiner_speaks_is_not_counted():
    actual = compute_measure_values(make_waving_track(11, 15))
    assert actual["right_hand_moving"] == 0 and actual["right_hand_space"] < 0.001


def test_gesture_space_is_the_box_that_the_hand_covers():
    actual = compute_measure_values(make_waving_track(0, 10))
    assert actual["right_hand_space"] == pytest.approx(1, abs=0.05)
    assert actual["left_hand_space"] < 0.001


def test_a_hand_mostly_out_of_view_gives_no_measure():
    track = make_waving_track(0, 10)
    track.visibility[12:, HAND_LANDMARKS["left"]] = 0.1
    assert {name.partition("_")[0] for name in compute_measure_values(track)} == {"right"}


def test_tracking_loss_is_not_movement():
    track = make_waving_track(0, 0)
    track.seen[8:10], track.landmarks[8:10] = False, 0
    assert compute_measure_values(track)["right_hand_moving"] == 0


def test_no_word_finding_pause_gives_no_pause_measure():
    fluent_transcript = Transcript(
        (Word("she", 0, 4), Word("ran", 4.4, 9)), (Span(0, 4), Span(4.4, 9))
    )
    assert "right_hand_moving_in_pauses" not in compute_measure_values(
        make_waving_track(0, 10), fluent_transcript
    )


def test_nothing_is_measured_without_video_enough_frames_and_word_times():
    assert compute_measure_values(None) == {}
    assert compute_measure_values(make_waving_track(0, 10, rate=1)) == {}
    assert compute_measure_values(make_waving_track(0, 10), Transcript((Word("untimed"),))) == {}


def test_an_automatic_transcript_makes_the_measures_provisional():
    sample = SpeechSample("video", as_automatic(TRANSCRIPT), pose=make_waving_track(0, 10))
    measures = assess(TASK, sample, ()).measures
    assert [measures[name].provisional for name in GESTURE_MEASURES] == [True] * 6
