"""Covariance forms. A form is a way to pool scatter; the pass knows only dense and diagonal.

Each public module of this package lists its `FORMS`, and nothing else needs to know of them.
"""

from importlib import import_module
from pkgutil import iter_modules

from tightbound._mixture.forms._base import Form
from tightbound._mixture.survey import Survey

__all__ = ["FORMS", "Form", "forms_to_compare"]


def _found() -> dict[str, Form]:
    """The most flexible first, since a search starts the others from what it finds."""
    names = (module.name for module in iter_modules(__path__) if module.name[0] != "_")
    forms: list[Form] = [form for n in names for form in import_module(f"{__name__}.{n}").FORMS]
    forms.sort(key=lambda form: (-form.item_parameters(100), form.tied))
    return {form.name: form for form in forms}


FORMS = _found()


def forms_to_compare(name: str, survey: Survey, bayesian: bool) -> list[Form]:
    """The named form or, for "auto", every distinct one."""
    if name != "auto":
        return [FORMS[name]]
    if survey.source.n_columns == 1:
        return [FORMS["full"], FORMS["tied"]]
    usable = (form for form in FORMS.values() if form.precision or not bayesian)
    return [form.on_scale(survey.columns.variance) for form in usable]
