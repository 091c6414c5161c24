import pytest

from corpus_support import write_file
from speechdx.errors import InputError
from speechdx_training.corpora.discovery import read_corpus

CANONICAL_MANIFEST = (
    "path,label,person,age,sex\nin/a.txt,control,p1,70.5,female\nin/b.txt,ad,p2,,male\n"
)


@pytest.fixture
def read_manifest_text(tmp_path):
    for name in ("a.txt", "b.txt", "c.npz", "d.wav", "d.cha"):
        write_file(tmp_path / "in" / name, name)
    return lambda text: read_corpus(write_file(tmp_path / "manifest.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CANONICAL_MANIFEST.replace("\n", "\r\n"),
        CANONICAL_MANIFEST.replace("\n", "\r"),
        CANONICAL_MANIFEST.replace(",", "\t"),
        CANONICAL_MANIFEST.replace(",", " , "),
        "sep=;\n" + CANONICAL_MANIFEST.replace(",", ";").replace("70.5", "70,5"),
        "Memory clinic, spring\n\n" + CANONICAL_MANIFEST.replace("\n", ",,\n,,,,\n"),
        CANONICAL_MANIFEST.replace("70.5", "7.05E+01"),
        CANONICAL_MANIFEST.replace("/", "\\"),
        CANONICAL_MANIFEST + CANONICAL_MANIFEST.splitlines()[0],
        "Gender,Age (years),Subject ID,Diagnosis,File\nF,70.5,P1,Control,in/a.txt\n"
        'M,N/A,P2,"Probable AD",in/b.txt',
        "Archivo;Diagnóstico;Paciente;Edad;Sexo\nin/a.txt;Control;P1;70,5;M\nin/b.txt;EA;P2;;H",
    ],
)
def test_manifest_dialects_give_the_same_entries(read_manifest_text, text):
    corpus = read_manifest_text(text)
    assert corpus.entries == read_manifest_text(CANONICAL_MANIFEST).entries
    assert [(entry.label, entry.age) for entry in corpus.entries] == [
        ("control", 70.5),
        ("ad", None),
    ]
    assert not corpus.skipped


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("in/a.txt,control\n", "no header"),
        ("path,label,label\n", "two 'label' columns"),
        ("path,label\nin/a.txt,ad,extra\n", "line 2 has more cells"),
        ('path,label\n"in/a.txt,ad\nin/b.txt,ad\n', "quotation mark"),
        ("path,label,person\nin/a.txt,ad,\n", "line 2: person"),
        ("path,label,age\nin/a.txt,ad,1954\n", "age is '1954'"),
        ("path,label,split\nin/a.txt,ad,dev\n", "train or test"),
        ("path,label,simulated\nin/a.txt,ad,maybe\n", "true or false"),
        ("path,label\nin/c.npz,fluent\n", "is a simulated speaker"),
        ("path,label,person,split\nin/a.txt,ad,P,train\nin/b.txt,ad,p,test\n", "both train and"),
    ],
)
def test_ambiguous_manifest_is_rejected_with_the_cause(read_manifest_text, text, cause):
    with pytest.raises(InputError, match=cause):
        read_manifest_text(text)


def test_rows_that_cannot_be_used_are_listed(read_manifest_text):
    corpus = read_manifest_text(
        "path,label,id\nin/a.txt,vascular,1\nin/none.txt,ad,2\nin/d.wav,ad,3\n"
    )
    assert [skipped.path.name for skipped in corpus.skipped] == ["a.txt", "none.txt"]
    assert corpus.entries[0].transcript.name == "d.cha"
    assert "no 'person' column" in corpus.notes[0]
    assert corpus.notes[1].endswith("not used: id.")


def test_a_manifest_from_brazilian_excel_keeps_every_confound(tmp_path):
    write_file(tmp_path / "João.txt", "Era uma vez")
    write_file(tmp_path / "Conceição.txt", "Tinha uma menina")
    text = (
        "Arquivo;Diagnóstico;Paciente;Idade (anos);Sexo;Escolaridade;MEEM\r\n"
        "João.txt;Doença de Alzheimer;João;78,5;Masculino;4,5;21,0\r\n"
        "Conceição.txt;DCL;Conceição;71;Feminino;11;26\r\n"
    )
    (tmp_path / "manifest.csv").write_bytes(text.encode("cp1252"))
    corpus = read_corpus(tmp_path / "manifest.csv", "narrative")
    (entry,) = corpus.entries
    assert (entry.label, entry.person, entry.sex) == ("ad", "joão", "male")
    assert (entry.age, entry.education, entry.severity) == (78.5, 4.5, {"MMSE": 21})
    assert not corpus.notes
    assert corpus.skipped[0].kind == "other_diagnosis", "DCL may be MCI, or Lewy bodies"


def test_task_is_inferred_from_the_labels(read_manifest_text):
    corpus = read_manifest_text("path,label\nin/a.txt,control\nin/b.txt,Non-Fluent\n")
    assert (corpus.task, corpus.entries[1].label) == ("cinderella", "non_fluent")


@pytest.mark.parametrize("row", ["in/b.txt,ad,TRUE", "in/b.txt,simulated_impaired,"])
def test_one_simulated_row_makes_the_corpus_simulated(read_manifest_text, row):
    assert not read_manifest_text("path,label,simulated\nin/a.txt,control,no\n").simulated
    assert read_manifest_text(f"path,label,simulated\nin/a.txt,control,no\n{row}\n").simulated
