import zipfile

import pytest

from speechdx import limits
from speechdx.errors import InputError, LimitError
from speechdx.io.transcripts.reading import read_document, read_transcript
from transcript_files import get_speaker_text, save_docx, save_text

QUESTION, ANSWER = "Tell me what you see.", "The boy is on a stool."


def build_run(text, properties=""):
    return f"<r><rPr>{properties}</rPr><t>{text}</t></r>"


def build_paragraphs(*texts):
    return "".join(f"<p>{text if text.startswith('<') else build_run(text)}</p>" for text in texts)


def build_table(*rows):
    cells = (
        "".join(f"<tc>{build_paragraphs(*cell.split('|'))}</tc>" for cell in row) for row in rows
    )
    return "<tbl>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</tbl>"


@pytest.mark.parametrize(
    "body",
    [
        build_paragraphs(f"Examiner: {QUESTION}", "", f"Patient: {ANSWER}"),
        build_paragraphs("Examiner", QUESTION, "Patient", "The boy is", "on a stool."),
        f"<p><t>Examiner: {QUESTION}</t></p><p><t>Patient: {ANSWER}</t></p>",
        build_paragraphs(
            f"<r><t>INV: {QUESTION}</t><br></br><t>PAR</t><tab></tab><t>{ANSWER}</t></r>"
        ),
        build_table(("Examiner", QUESTION), ("Patient:", "The boy is|on a stool.")),
        build_table(("0:01", "Examiner", QUESTION), ("0:05", "Patient", ANSWER)),
        build_table((f"Examiner: {QUESTION}|Patient: {ANSWER}",)),
        build_table(
            ("No.", "Utterance", "Speaker", "Notes"),
            ("1", QUESTION, "Examiner", ""),
            ("2", "The boy is", "Patient", "omits the sink"),
            ("3", "on a stool.", "", "points at the window"),
        ),
        build_paragraphs(
            f"Examiner: {QUESTION}", f"Patient: {ANSWER}", "Notes", "Missed the sink."
        ),
    ],
)
def test_layouts(tmp_path, body):
    transcript = read_transcript(save_docx(tmp_path, body))
    assert (get_speaker_text(transcript), get_speaker_text(transcript, "examiner")) == (
        ANSWER,
        QUESTION,
    )


def test_deleted_text_drawings_and_other_parts_are_skipped(tmp_path):
    fragments = [
        "<pPr><tabs><tab></tab></tabs></pPr>" + build_run("The b") + build_run("oy ", "<b></b>"),
        "<del><r><delText>girl </delText><br></br></r></del>",
        f"<moveFrom>{build_run('sink ')}</moveFrom><ins>{build_run('is ')}</ins>",
        build_run("jar ", "<strike></strike>") + build_run("on ", '<strike val="0"></strike>'),
        f"<r><drawing><txbxContent>{build_paragraphs('window')}</txbxContent></drawing></r>",
        f"<r><instrText>PAGE</instrText></r><hyperlink>{build_run('a stool.')}</hyperlink>",
    ]
    extra_parts = dict.fromkeys(
        ["header1", "footer1", "comments", "footnotes"], build_paragraphs("cookie")
    )
    assert (
        get_speaker_text(
            read_transcript(
                save_docx(tmp_path, build_paragraphs("".join(fragments)), **extra_parts)
            )
        )
        == ANSWER
    )


@pytest.mark.parametrize(
    ("preamble", "page_header"),
    [
        (build_paragraphs("Cookie Theft", "Patient ID: 17", "Date: 2024-05-02"), ""),
        (build_table(("Patient ID", "17"), ("Date:", "2024-05-02")), ""),
        (build_table(("Patient ID:", "17", "Date:", "2024-05-02")), ""),
        ("", build_paragraphs("Patient ID: 17", "Date: 2024-05-02")),
    ],
)
def test_form_fields_populate_the_header(tmp_path, preamble, page_header):
    document = read_document(
        save_docx(tmp_path, preamble + build_paragraphs(ANSWER), header1=page_header)
    )
    assert (document.header.patient_id, str(document.header.date)) == ("17", "2024-05-02")
    assert document.transcript.text == ANSWER


def test_second_text_column_is_rejected(tmp_path):
    body = build_table(("Examiner", QUESTION, ""), ("Patient", ANSWER, "no sink"))
    with pytest.raises(InputError, match="more than one column of text"):
        read_transcript(save_docx(tmp_path, body))


def test_the_unzipped_size_is_limited(tmp_path):
    with pytest.raises(LimitError, match="10 MB"):
        read_transcript(save_docx(tmp_path, " " * limits.MAX_TEXT_FILE_BYTES))


@pytest.mark.parametrize("body", ["<p><t>The boy", "<a>" * 5000 + "</a>" * 5000], ids=len)
def test_malformed_xml_is_rejected(tmp_path, body):
    with pytest.raises(InputError, match="not a Word file"):
        read_transcript(save_docx(tmp_path, body))


def test_invalid_files_are_rejected(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_transcript(tmp_path / "a.docx")
    with pytest.raises(InputError, match="holds no text"):
        read_transcript(save_docx(tmp_path, ""))
    with pytest.raises(InputError, match="not a Word file"):
        read_transcript(save_text(tmp_path, "a.docx", ANSWER))
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr("word/document.xml", '<!DOCTYPE p [<!ENTITY a "boy">]><p><t>&a;</t></p>')
    with pytest.raises(InputError, match="not a Word file"):
        read_transcript(tmp_path / "a.docx")


@pytest.mark.parametrize(("tag", "style"), [("<b/>", "Bold"), ("<i/>", "Italic")])
def test_examiner_marked_only_by_text_style(tmp_path, tag, style):
    question_run = build_run(QUESTION, tag)
    path = save_docx(
        tmp_path,
        build_paragraphs("Patient ID: 17", question_run, f"(pause) {ANSWER}", question_run),
    )
    with pytest.raises(InputError, match=f"'{style}', 'Plain'"):
        read_transcript(path)
    assert get_speaker_text(read_transcript(path, speaker="Plain")) == ANSWER
    titled_path = save_docx(tmp_path, build_paragraphs(build_run("Cookie Theft", tag), ANSWER))
    assert get_speaker_text(read_transcript(titled_path)) == ANSWER
