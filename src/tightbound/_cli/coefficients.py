"""A logistic model's coefficients, under the names of the table's own columns."""

from typing import Any

from tightbound._cli.results import steps_of
from tightbound._estimator.listing import Listing
from tightbound._features.fewer import FewerFeatures


def coefficients(model: Any, positive: Any) -> Listing:
    """Empty for a mixture. With two classes, they are log-odds of the `positive` one."""
    first, last = steps_of(model)[0], steps_of(model)[-1]
    classifier = last.classifier_ if isinstance(last, FewerFeatures) else last
    if not hasattr(classifier, "summary"):
        return Listing()
    found: Listing = classifier.summary(names=first.get_feature_names_out(), positive=positive)
    if isinstance(last, FewerFeatures) and last.method == "select":
        found.note += " The columns were chosen on these same rows, which flatters them."
    return found
