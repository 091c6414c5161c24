"""Corpus layout detection. No audio is decoded."""

import shutil
from collections import Counter

import pytest

from corpus_support import (
    make_adress_corpus,
    make_adresso_corpus,
    make_aphasia_bank_corpus,
    make_pitt_corpus,
    write_file,
)
from speechdx.errors import InputError
from speechdx_training.corpora.discovery import read_corpus
from speechdx_training.corpora.sources import select_transcript_source


def index_entries_by_stem(corpus):
    return {entry.path.stem: entry for entry in corpus.entries}


def get_skip_reasons(corpus):
    return {skipped.path.name: skipped.reason for skipped in corpus.skipped}


def test_adresso(tmp_path):
    corpus = read_corpus(make_adresso_corpus(tmp_path, audio=False))
    entries = index_entries_by_stem(corpus)
    assert (corpus.layout, corpus.task) == ("ADReSSo", "cookie-theft")
    assert "CC BY-NC-SA" in corpus.terms
    assert Counter((entry.split, entry.label) for entry in corpus.entries) == {
        ("train", "control"): 4,
        ("train", "ad"): 6,
        ("test", "control"): 1,
        ("test", "ad"): 1,
    }
    assert (entries["adrso003"].age, entries["adrso003"].sex) == (63, "female")
    assert entries["adrsdt1"].segments.name == "adrsdt1.csv"
    assert get_skip_reasons(corpus).keys() == {"adrsdt3.wav", "adrsp003.wav"}
    assert "No table gives its label" in get_skip_reasons(corpus)["adrsdt3.wav"]


def test_adress(tmp_path):
    corpus = read_corpus(make_adress_corpus(tmp_path, audio=False))
    entries = index_entries_by_stem(corpus)
    assert (corpus.layout, len(entries)) == ("ADReSS", 10)
    attributes = {
        name: (entry.split, entry.label, entry.age, entry.sex) for name, entry in entries.items()
    }
    assert attributes["S001"] == ("train", "ad", 71, "male")
    assert attributes["S010"] == ("test", "control", 63, "female")
    assert attributes["S011"] == ("test", "ad", 55, "male")
    assert entries["S011"].transcript.name == "S011.cha"
    assert list(get_skip_reasons(corpus)) == ["S000-1-0-4266.wav"]


def test_label_that_contradicts_its_directory_is_skipped(tmp_path):
    root = make_adress_corpus(tmp_path, audio=False)
    write_file(root / "labels.csv", "ID,Label\nS001,0\n")
    assert "labels disagree" in get_skip_reasons(read_corpus(root))["S001.wav"]


def test_pitt(tmp_path):
    corpus = read_corpus(make_pitt_corpus(tmp_path, audio=False))
    entries = index_entries_by_stem(corpus)
    assert (corpus.layout, len(entries)) == ("Pitt", 9)
    assert entries["001-0"].person == entries["001-1"].person == "001"
    assert entries["001-0"].path.parts[-2:] == ("cookie", "001-0.mp3")
    assert (entries["001-0"].age, entries["001-0"].sex) == (67, "female")
    assert "'Other' is not a class" in get_skip_reasons(corpus)["050-0.cha"]
    assert get_skip_reasons(corpus)["001-0.cha"] == "Not the Cookie Theft task."


def test_media_symlinks_are_followed(tmp_path):
    root = make_pitt_corpus(tmp_path, audio=False)
    (root / "media").rename(tmp_path / "disk")
    assert not select_transcript_source(read_corpus(root), "auto").recognised
    (root / "media").symlink_to(tmp_path / "disk")
    (root / "loop").symlink_to(root)
    corpus = select_transcript_source(read_corpus(root), "auto")
    assert corpus.recognised and len(corpus.entries) == 9


def test_asr_and_manual_transcripts_are_never_mixed(tmp_path):
    root = make_pitt_corpus(tmp_path, audio=False)
    next(root.rglob("002-0.mp3")).unlink()
    assert (
        "no recording"
        in get_skip_reasons(select_transcript_source(read_corpus(root), "auto"))["002-0.cha"]
    )
    assert len(select_transcript_source(read_corpus(root), "manual").entries) == 9


def test_aphasia_bank(tmp_path):
    corpus = read_corpus(make_aphasia_bank_corpus(tmp_path, audio=False))
    assert (corpus.layout, corpus.task) == ("AphasiaBank", "cinderella")
    assert sorted((entry.person, entry.label) for entry in corpus.entries) == [
        ("adler/aphasia/adler01", "fluent"),
        ("adler/aphasia/adler01", "non_fluent"),
        ("adler/aphasia/adler02", "non_fluent"),
        ("aprocsa/1554", "fluent"),
        ("bu/control/101", "control"),
        ("msu/control/msuc01", "control"),
        ("neural/control/101", "control"),
        ("neural/pwa/101", "non_comprehension"),
        ("umd/control/umd01", "control"),
    ]
    for entry in corpus.entries:
        assert entry.path.suffix == ".mp3"
        assert entry.path.parts[-3:-1] == entry.transcript.parts[-3:-1]
    assert "'Global'" in get_skip_reasons(corpus)["adler03a.cha"]
    assert get_skip_reasons(corpus)["adler04a.cha"] == "It has no Cinderella gem."


@pytest.mark.parametrize(
    "build", [make_adresso_corpus, make_adress_corpus, make_pitt_corpus, make_aphasia_bank_corpus]
)
def test_parent_and_upper_case_directories_give_the_same_people(tmp_path, build):
    def list_people(path):
        return sorted(
            (entry.person, entry.label, entry.split) for entry in read_corpus(path).entries
        )

    root = build(tmp_path, audio=False)
    expected = list_people(root)
    for directory in sorted((path for path in root.rglob("*") if path.is_dir()), reverse=True):
        directory.rename(directory.with_name(directory.name.upper()))
    assert list_people(tmp_path) == expected


def test_invalid_or_ambiguous_corpus_path_is_rejected(tmp_path):
    with pytest.raises(InputError, match="There is no corpus"):
        read_corpus(tmp_path / "absent")
    with pytest.raises(InputError, match="not laid out like"):
        read_corpus(tmp_path)
    with pytest.raises(InputError, match="Pitt is a corpus for cookie-theft"):
        read_corpus(make_pitt_corpus(tmp_path, audio=False), "cinderella")
    with pytest.raises(InputError, match="Unpack"):
        read_corpus(
            tmp_path / shutil.make_archive(tmp_path / "Pitt", "zip", tmp_path, "DementiaBank")
        )
    make_adresso_corpus(tmp_path, audio=False)
    with pytest.raises(InputError, match="holds ADReSSo and Pitt"):
        read_corpus(tmp_path)
