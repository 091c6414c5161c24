"""The HTML pages: a result's report, and a comparison of visits."""

import hashlib
import re
from base64 import b64encode
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from speechdx.measures.norms import BORDERLINE_PERCENTILE, LOW_PERCENTILE
from speechdx.measures.pauses import LONG_PAUSE_SECONDS, build_timeline
from speechdx.nlp.printable import replace_control_characters, to_printable
from speechdx.reports import (
    changes,
    formatting,
    model_figures,
    summary,
    time_figures,
    visit_chart,
    visit_table,
)
from speechdx.reports.audio_encoding import encode_mp3
from speechdx.reports.handouts import chart_note, family_note
from speechdx.reports.marked_text import build_marked_turns
from speechdx.reports.output_fingerprint import OutputFingerprint
from speechdx.types.comparison import Comparison
from speechdx.types.detail import Detail, Explanation
from speechdx.types.result import DISCLAIMER, Reference, Result

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; media-src data:"
)
_MAX_ATTENTION_MAPS = 4
_MAX_VISIT_COLUMNS = 5
_NO_DETAIL = Detail(None, None, Explanation())


def render_page(result: Result, *, audio: bool) -> str:
    return _render("report.html", build_report_context(result, audio=audio))


def render_comparison(comparison: Comparison) -> str:
    return _render("comparison.html", build_comparison_context(comparison))


def build_report_context(result: Result, *, audio: bool) -> dict[str, Any]:
    """Return the variables of the report's templates."""
    detail = result.detail or _NO_DETAIL
    recording = detail.audio if detail.audio and detail.audio.duration else None
    # Without a model's result there are no scores for the figures to explain.
    explanation = detail.explanation if result.model else Explanation()
    speech_timeline = build_timeline(result.transcript)
    date = formatting.format_visit_date(result)
    return {
        "footer": f"{result.patient_id or result.source}, {date}",
        "statements": summary.build_statements(result),
        "checks": summary.list_cautions(result),
        "chart_note": chart_note(result),
        "family_note": family_note(result),
        "result": result,
        "source": result.source,
        "stamp": OutputFingerprint.from_result(result),
        "date": date,
        "measures": result.measures,
        "strips": time_figures.build_timeline_strips(speech_timeline, recording),
        "has_pauses": bool(speech_timeline.speech),
        "turns": build_marked_turns(result.transcript, result.measures, speech_timeline),
        "sound": _encode_base64(encode_mp3(recording)) if recording and audio else None,
        "recording": recording,
        "rings": {
            view: model_figures.build_graph_ring(edges, result.transcript)
            for view, edges in explanation.graphs.items()
        },
        "influence": model_figures.find_influential_words(
            explanation.influence if result.has_screening_outcome else {}
        ),
        "trace": time_figures.build_gesture_trace(detail.pose, speech_timeline)
        if detail.pose
        else None,
        "attention": explanation.attention[:_MAX_ATTENTION_MAPS],
        "chunks": len(explanation.attention),
    }


def build_comparison_context(comparison: Comparison) -> dict[str, Any]:
    """Return the variables of the comparison's templates."""
    first, last = comparison.visits[0], comparison.visits[-1]
    visits = visit_table.select_visits(comparison, _MAX_VISIT_COLUMNS)
    keys = dict.fromkeys(key for visit in visits for key in visit.measures)
    return {
        "footer": f"{comparison.patient_id or first.source}, {first.date[:10]} to {last.date[:10]}",
        "stamp": OutputFingerprint.from_comparison(comparison),
        "comparison": comparison,
        "visits": visits,
        "rows": visit_table.build_rows(comparison, visits, keys),
        "chart": visit_chart.build_chart(comparison),
    }


def _render(template: str, context: dict[str, Any]) -> str:
    style, script = (
        read_asset("report.css") + _build_footer_css(context["footer"]),
        read_asset("report.js"),
    )
    policy = (
        f"{_CONTENT_SECURITY_POLICY}; style-src {_hash_source(style)}; script-src "
        f"{_hash_source(script)}"
    )
    page = _get_environment().get_template(template)
    return page.render(style=style, script=script, policy=policy, **context)


@cache
def _get_environment() -> jinja2.Environment:
    return create_environment()


def create_environment(*extra_loaders: jinja2.BaseLoader) -> jinja2.Environment:
    """Create a Jinja environment for the report's templates and those of `extra_loaders`."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*extra_loaders, jinja2.PackageLoader("speechdx.reports")]),
        autoescape=True,
        finalize=_strip_controls,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["format_code_spans"] = _format_code_spans
    environment.globals |= {
        "formatting": formatting,
        "summary": summary,
        "changes": changes,
        "visit_chart": visit_chart,
        "visit_table": visit_table,
        "percentile_cuts": (LOW_PERCENTILE, BORDERLINE_PERCENTILE),
        "time_figures": time_figures,
        "model_figures": model_figures,
        "compute_bar_position": _compute_bar_position,
        "disclaimer": DISCLAIMER,
        "long_pause_seconds": LONG_PAUSE_SECONDS,
    }
    return environment


def _strip_controls(value: object) -> object:
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return replace_control_characters(str(value)) if is_plain_text else value


def _format_code_spans(message: str) -> Markup:
    """Escape `message`, and wrap its backtick spans in `<code>`."""
    return Markup(
        re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(replace_control_characters(message))))
    )


def read_asset(name: str) -> str:
    return (files("speechdx.reports") / "templates" / name).read_text("utf-8")


def _build_footer_css(text: str) -> str:
    """Print `text` on every sheet. Each character is CSS-escaped to prevent injection."""
    escaped = "".join(f"\\{ord(character):06x}" for character in to_printable(text))
    return f'@page {{ @bottom-left {{ content: "{escaped}"; }} }}\n'


def _compute_bar_position(value: float, reference: Reference) -> float:
    """Map `value` to 0-100, with the reference range at 25-75. Values beyond that are clamped."""
    share = (value - reference.low) / (reference.high - reference.low or 1)
    return round(min(max(25 + 50 * share, 0), 100), 1)


def _hash_source(content: str) -> str:
    return f"'sha256-{_encode_base64(hashlib.sha256(content.encode()).digest())}'"


def _encode_base64(content: bytes) -> str:
    return b64encode(content).decode("ascii")
