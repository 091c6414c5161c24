"""Each task's classes, and the aliases that corpora use for them."""

from collections.abc import Sequence

from speechdx.io.tables.reader import normalize_name

_CONTROL_ALIASES = ("control", "controls", "cn", "cc", "hc", "healthy", "controle", "controles")
_AD_ALIASES = (
    *("ad", "cd", "probablead", "possiblead", "alzheimer", "alzheimers", "alzheimersdisease", "1"),
    *("da", "doençadealzheimer", "ea", "enfermedaddealzheimer"),
)
# Not "DCL": in Portuguese and Spanish it also stands for dementia with Lewy bodies.
_MCI_ALIASES = (
    *("mci", "amci", "namci", "amnesticmci", "mildcognitiveimpairment"),
    *("ccl", "comprometimentocognitivoleve", "deteriorocognitivoleve"),
)
_DIAGNOSIS_ALIASES = {"control": (*_CONTROL_ALIASES, "0"), "ad": _AD_ALIASES, "mci": _MCI_ALIASES}
_ALIASES_BY_TASK: dict[str, dict[str, tuple[str, ...]]] = {
    "cookie-theft": _DIAGNOSIS_ALIASES,
    "narrative": _DIAGNOSIS_ALIASES,
    "cinderella": {
        "control": _CONTROL_ALIASES,
        "fluent": ("fluent", "anomic", "conduction"),
        "non_comprehension": ("noncomprehension", "wernicke", "transsensory"),
        "non_fluent": ("nonfluent", "broca", "transmotor"),
    },
}
_SEX_BY_ALIAS = {
    **dict.fromkeys(("f", "woman", "feminino", "femenino", "mulher", "mujer"), "female"),
    **dict.fromkeys(("m", "man", "masculino", "homem", "hombre", "h"), "male"),
}


def get_class_names(task: str, patient_class: str = "ad") -> tuple[str, ...]:
    """Return the task's classes, control first. `patient_class` applies only to binary tasks."""
    return ("control", patient_class) if is_binary_task(task) else tuple(_ALIASES_BY_TASK[task])


def is_binary_task(task: str) -> bool:
    """Return whether the task's model merges all patient labels into one class."""
    return _ALIASES_BY_TASK[task] is _DIAGNOSIS_ALIASES


def find_class(task: str, label: str, *, simulated: bool = False) -> str | None:
    """Return the class of which `label` is an alias, or None if `task` has no such class."""
    name = normalize_name(label)
    if simulated:
        name = name.removeprefix("simulated")
        name = "ad" if name == "impaired" else name
    return next(
        (class_name for class_name, aliases in _ALIASES_BY_TASK[task].items() if name in aliases),
        None,
    )


def infer_task(labels: Sequence[str]) -> str:
    """Return the task whose classes match the most `labels`."""
    return max(
        _ALIASES_BY_TASK,
        key=lambda task: sum(bool(find_class(task, label, simulated=True)) for label in labels),
    )


def describe_invalid_label(task: str, label: str) -> str:
    """Return the skip reason for a `label` that `find_class` did not match."""
    if not label:
        return "It has no label."
    reason = f"Its label '{label}' is not a class of {task} ({', '.join(_ALIASES_BY_TASK[task])})."
    advice = " In a manifest, --patients or --controls can name it."
    return reason + advice * is_binary_task(task)


def parse_sex(cell: str) -> str | None:
    """Normalize `cell` to "female" or "male". Other values are kept, in lower case."""
    return _SEX_BY_ALIAS.get(normalize_name(cell), normalize_name(cell)) or None


def parse_sex_column(column: Sequence[str]) -> list[str | None]:
    """Parse each cell. In a column with H (homem, hombre) and no F, M is female (mulher, mujer)."""
    names = [normalize_name(cell) for cell in column]
    m_is_female = "h" in names and "f" not in names
    return ["female" if name == "m" and m_is_female else parse_sex(name) for name in names]
