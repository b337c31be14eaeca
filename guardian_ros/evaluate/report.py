"""Reports as HTML files that need nothing else."""

from pathlib import Path
from typing import Any

import jinja2

from guardian_ros.core.files import replacing
from guardian_ros.core.verdict import CATEGORIES
from guardian_ros.evaluate.findings import headline
from guardian_ros.evaluate.gallery import Gallery
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.evaluate.tables import evaluation_tables, figure

_TEMPLATES = Path(__file__).parent / "templates"


def write_report(path: Path, figures: Figures, gallery: Gallery) -> None:
    write_page(
        path,
        _TEMPLATES / "report.jinja",
        figures=figures,
        figure=figure,
        headline=headline(figures),
        tables=evaluation_tables(figures),
        cards=gallery.cards(),
        seen=gallery.seen,
        labels=gallery.labels,
        categories=CATEGORIES,
    )


def write_page(path: Path, template: Path, **values: Any) -> None:
    """Fill in `template`, which may use the evaluation's styles and macros."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, _TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with replacing(path) as file:
        file.writelines(templates.get_template(template.name).generate(**values))
