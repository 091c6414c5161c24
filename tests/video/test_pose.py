import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

from speechdx.errors import MissingExtraError
from speechdx.io.media.video import read_video_frames
from speechdx.measures.gesture import compute_gesture_measures
from speechdx.model_store.catalog import POSE
from speechdx.model_store.convert.pose import TASK_FILE, find_mediapipe_directory
from speechdx.pose.estimator import open_pose_estimator
from speechdx.pose.tracking import compute_span_poses, track_pose
from speechdx.types.speech import PoseTrack, SpeechSample
from speechdx.types.transcript import Span, Transcript, Word
from video_support import concatenate_files, write_video

NOSE, LEFT_SHOULDER, RIGHT_SHOULDER, LEFT_WRIST, RIGHT_WRIST = 0, 11, 12, 15, 16


@pytest.fixture(scope="module")
def estimator(runtime):
    try:
        find_mediapipe_directory()
        with open_pose_estimator(runtime.store.get_directory(POSE) / TASK_FILE) as pose_estimator:
            yield pose_estimator
    except MissingExtraError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def signer_frames(media, estimator):
    return read_pixels(media / "video" / "gestures_dubbed.mp4", 3.5, 6)


@pytest.fixture(scope="module")
def signer_video(runtime, signer_frames, tmp_path_factory):
    path = write_video(tmp_path_factory.mktemp("video") / "signing.mp4", signer_frames)
    return path, track_pose(runtime, path)[0]


@pytest.fixture(scope="module")
def raised_hand_frame(signer_frames):
    """The signer with her right hand at her temple."""
    return signer_frames[5][:, 130:502]


@pytest.fixture(scope="module")
def lowered_hand_frame(signer_frames):
    return signer_frames[9][:, 130:502]


@pytest.fixture
def blank_video(tmp_path):
    return write_video(tmp_path / "blank.mp4", np.full((4, 48, 64, 3), 90, np.uint8))


def read_pixels(path, start, end):
    return [frame.pixels for frame in read_video_frames(path, Span(start, end), 4)]


def get_codes(notices):
    return [notice.code for notice in notices]


def is_hand_raised(track):
    return track.landmarks[track.seen, RIGHT_WRIST, 1] < 0


def compute_measure_values(track):
    span = Span(0, float(track.times[-1]))
    transcript = Transcript((Word("so", span.start, span.end),), (span,))
    measures = compute_gesture_measures(SpeechSample("video", transcript, pose=track))
    return {name: measure.value for name, measure in measures.items()}


def test_landmarks_match_the_labeled_positions(media, estimator):
    frame = next(read_video_frames(media / "video" / "gestures_dubbed.mp4", Span(4.6, 5), 1))
    (body,) = estimator.detect_bodies(frame)
    # Positions in pixels, labeled from the image by a model.
    expected = {
        NOSE: (310, 131),
        LEFT_SHOULDER: (380, 221),
        RIGHT_SHOULDER: (256, 221),
        RIGHT_WRIST: (234, 139),
    }
    for landmark, pixel in expected.items():
        assert body.points[landmark, :2] * 640 == pytest.approx(pixel, abs=15)


def test_a_track_is_centered_and_scaled_by_the_shoulders(signer_video):
    _, track = signer_video
    assert track.times == pytest.approx(np.arange(10) / 4)
    assert track.seen.all()
    shoulders = track.landmarks[:, [LEFT_SHOULDER, RIGHT_SHOULDER], :2]
    assert np.abs(shoulders - [[0.5, 0], [-0.5, 0]]).max() < 0.1


@pytest.mark.parametrize(
    ("transform", "tags"),
    [
        (lambda frame: np.rot90(frame, 1), {"rotation": -90}),
        (lambda frame: frame[:, ::2], {"pixel_aspect": Fraction(2)}),
        (lambda frame: frame[:, 130:502], {}),
    ],
    ids=["rotated", "anamorphic", "portrait"],
)
def test_a_copy_gives_the_same_landmarks(
    runtime, signer_frames, signer_video, tmp_path, transform, tags
):
    path = write_video(tmp_path / "copy.mp4", [transform(frame) for frame in signer_frames], **tags)
    copy_track, _ = track_pose(runtime, path)
    differences = np.abs(copy_track.landmarks - signer_video[1].landmarks)[..., :2]
    assert differences.mean() < 0.02


def test_threads_get_the_same_track_and_nothing_is_printed(runtime, signer_video, capfd):
    path, expected_track = signer_video
    with ThreadPoolExecutor(2) as pool:
        for track, _ in pool.map(lambda _: track_pose(runtime, path), range(2)):
            assert np.array_equal(track.landmarks, expected_track.landmarks)
    assert capfd.readouterr() == ("", "")


def test_start_end_and_rate_choose_the_frames(runtime, signer_video):
    track, _ = track_pose(runtime, signer_video[0], start=0.5, end=2.2, frame_rate=1)
    assert track.times == pytest.approx([0.5, 1.5])


def test_the_progress_callback_can_cancel(runtime, signer_video):
    def cancel_tracking(progress):
        if progress.done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        track_pose(runtime, signer_video[0], progress=cancel_tracking)


def test_hands_under_a_table_are_seen_only_while_raised(runtime, signer_frames, tmp_path):
    frames = np.array(signer_frames)
    frames[:, 340:] = (120, 80, 50)
    track, _ = track_pose(runtime, write_video(tmp_path / "table.mp4", frames))
    for wrist in (LEFT_WRIST, RIGHT_WRIST):
        assert np.flatnonzero(track.visibility[:, wrist] > 0.5).tolist() == [3, 4, 5, 6]


@pytest.mark.parametrize("person", ["left", "right", None])
def test_one_of_two_people_is_tracked_and_their_side_is_reported(
    runtime, raised_hand_frame, lowered_hand_frame, tmp_path, person
):
    path = write_video(
        tmp_path / "two.mp4", [np.hstack([raised_hand_frame, lowered_hand_frame])] * 4
    )
    track, (notice,) = track_pose(runtime, path, person=person)
    tracked_side = "left" if is_hand_raised(track).all() else "right"
    assert track.seen.all() and len(set(is_hand_raised(track))) == 1
    assert tracked_side == (person or tracked_side)
    assert notice.code == "several_people" and f"on the {tracked_side} " in notice.message


def test_tracking_never_switches_to_the_other_person(
    runtime, raised_hand_frame, lowered_hand_frame, tmp_path
):
    two_people, single_person = (
        np.hstack([raised_hand_frame, lowered_hand_frame]),
        np.hstack([np.full_like(raised_hand_frame, 160), lowered_hand_frame]),
    )
    path = write_video(
        tmp_path / "two.mp4",
        [single_person] * 2 + [two_people] * 3 + [single_person] * 3 + [two_people] * 3,
    )
    track, notices = track_pose(runtime, path, person="left")
    assert track.seen.tolist() == [False] * 2 + [True] * 3 + [False] * 3 + [True] * 3
    assert is_hand_raised(track).all()
    assert get_codes(notices) == ["several_people", "partly_in_view"]

    track, notices = track_pose(runtime, path, person="left", end=0.5)
    assert track is None and "Nobody on the left" in notices[0].message


def test_a_small_figure_is_found_beside_a_large_one(runtime, media, signer_frames, tmp_path):
    near_person = read_pixels(media / "video" / "seated_silent.mp4", 2, 2.2)[0]
    path = write_video(tmp_path / "two.mp4", [np.hstack([signer_frames[5][:360], near_person])] * 3)
    track, notices = track_pose(runtime, path, person="left")
    assert get_codes(notices) == ["several_people"] and is_hand_raised(track).all()


def test_someone_seen_from_behind_is_not_the_patient(runtime, media, raised_hand_frame, tmp_path):
    back_view = read_pixels(media / "video" / "empty_room_then_back_view.mp4", 8, 8.2)[0]
    near_person = back_view[:240, 300:480].repeat(2, axis=0).repeat(2, axis=1)
    track, _ = track_pose(
        runtime,
        write_video(tmp_path / "two.mp4", [np.hstack([near_person, raised_hand_frame])] * 3),
    )
    assert track.seen.all() and is_hand_raised(track).all()


def test_an_empty_room_and_a_back_view_give_no_track(runtime, media, estimator):
    track, notices = track_pose(runtime, media / "video" / "empty_room_then_back_view.mp4")
    assert track is None and get_codes(notices) == ["nobody_in_view"]


def test_jitter_on_a_still_person_is_not_movement(
    runtime, raised_hand_frame, signer_video, tmp_path
):
    noise = np.random.default_rng(0).normal(0, 8, (16, 240, 186, 3))
    frames = np.clip(raised_hand_frame[::2, ::2] + noise, 0, 255).astype(np.uint8)
    still_values = compute_measure_values(
        track_pose(runtime, write_video(tmp_path / "still.mp4", frames))[0]
    )
    assert still_values["left_hand_moving"] == still_values["right_hand_moving"] == 0
    assert still_values["right_hand_space"] < 0.01
    assert compute_measure_values(signer_video[1])["right_hand_moving"] > 0.5


def test_hands_below_the_frame_give_no_measure(runtime, media, estimator):
    track, _ = track_pose(runtime, media / "video" / "seated_silent.mp4", end=2)
    assert track.seen.all() and compute_measure_values(track) == {}


def test_a_span_with_no_frames_gives_a_warning(runtime, estimator, blank_video):
    assert get_codes(track_pose(runtime, blank_video, start=5)[1]) == ["no_picture"]


def test_without_the_extra_the_install_line_is_given(runtime, blank_video, monkeypatch):
    monkeypatch.setitem(sys.modules, "mediapipe", None)
    track, (notice,) = track_pose(runtime, blank_video)
    assert track is None and 'pip install ".[video]"' in notice.message


def test_missing_system_libraries_are_named(runtime, estimator, blank_video, tmp_path, monkeypatch):
    (tmp_path / "mediapipe.py").write_text("raise OSError('libGLESv2.so.2: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    track, (notice,) = track_pose(runtime, blank_video)
    assert track is None
    assert "libGLESv2" in notice.message and "apt install libegl1 libgles2" in notice.message


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_tracking_opens_no_connection(estimator, blank_video, tmp_path):
    script = (
        "import pathlib, sys; from speechdx.pose.tracking import Runtime, track_pose; "
        "print(track_pose(Runtime(), pathlib.Path(sys.argv[1]))[1][0].code)"
    )
    log = tmp_path / "calls"
    trace = ["strace", "-f", "-s", "500", "-o", log, "-e", "trace=socket,connect,execve"]
    run = subprocess.run([*trace, sys.executable, "-c", script, blank_video], capture_output=True)
    assert (run.stdout.strip(), run.stderr) == (b"nobody_in_view", b"")
    assert "pose/worker.py" in (calls := log.read_text())
    assert "AF_INET" not in calls


def test_spans_take_the_mean_of_seen_frames_or_the_nearest():
    seen = np.array([True, True, False, True])
    landmarks = np.ones((4, 23, 3), np.float32) * np.float32([1, 3, 0, 7])[:, None, None]
    track = PoseTrack(np.float32([10, 11, 12, 13]), landmarks, np.ones((4, 23)), seen)
    spans = [Span(10, 12.5), Span(11.1, 11.3), Span(11.8, 11.9), Span(13.2, 13.2), Span(20, 21)]
    poses, is_visible = compute_span_poses(track, spans)
    assert poses.shape == (5, 69)
    assert poses[:, 0].tolist() == [2, 3, 0, 7, 0]
    assert is_visible.tolist() == [True, True, False, True, False]


def test_hands_are_measured_after_a_timestamp_reset(
    runtime, raised_hand_frame, lowered_hand_frame, tmp_path
):
    still_path = write_video(tmp_path / "a.ts", [lowered_hand_frame] * 12)
    waving_path = write_video(
        tmp_path / "b.ts",
        [raised_hand_frame, raised_hand_frame, lowered_hand_frame, lowered_hand_frame] * 3,
    )
    track, notices = track_pose(
        runtime, concatenate_files(tmp_path / "both.ts", still_path, waving_path), end=6
    )
    assert track.times == pytest.approx(np.arange(24) / 4, abs=0.01)
    assert not is_hand_raised(track)[:12].any()
    assert is_hand_raised(track)[12:].any()
    assert notices == []


def test_a_gap_in_the_frames_gives_a_warning(runtime, lowered_hand_frame, tmp_path):
    times = np.r_[0:1.5:0.25, 9:10.5:0.25]
    _, notices = track_pose(
        runtime, write_video(tmp_path / "a.mkv", [lowered_hand_frame] * 12, times)
    )
    assert get_codes(notices) == ["partly_in_view"]
