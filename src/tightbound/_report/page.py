"""The page: a finding, some sections, and where it came from."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata, resources

import jinja2
import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tightbound._text import printable

# Text stays text, so the browser's fonts draw every script.
_STYLE = {"svg.fonttype": "none", "font.size": 10.5, "axes.edgecolor": "#6b7785"}
_LONGEST_TEXT = 5000


@dataclass(frozen=True)
class Section:
    title: str
    caption: str
    figure: Markup | None = None
    table: Sequence[Sequence[str]] = ()
    words: Sequence[int] = ()
    """The table's columns that hold words, and so are set to the left."""


@dataclass(frozen=True)
class Page:
    finding: str
    lead: Sequence[str]
    sections: Sequence[Section]

    def html(self, sources: Sequence[str], command: str) -> str:
        pages = jinja2.Environment(
            autoescape=True, finalize=_shown, undefined=jinja2.StrictUndefined
        )
        template = pages.from_string(
            (resources.files(__package__) / "page.html").read_text("utf-8")
        )
        version = metadata.version("tightbound")
        return template.render(page=self, sources=sources, command=command, version=version)


def drawn(title: str, caption: str, draw: Callable[[Axes], object], height: float = 3.7) -> Section:
    """A section with one figure. matplotlib escapes the text that it writes into SVG."""
    style = _STYLE | {"svg.hashsalt": title}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, svg = Figure((5.0, height), layout="constrained"), io.StringIO()
        draw(figure.subplots())
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return Section(title, caption, Markup(svg.getvalue()[svg.getvalue().index("<svg") :]))


def _shown(value: object) -> object:
    if type(value) is not str:
        return value
    return printable(value[:_LONGEST_TEXT]) + "…" * (len(value) > _LONGEST_TEXT)
