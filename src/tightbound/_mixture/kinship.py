"""What the other classes say of a class's covariance. A small class needs that help."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tightbound._mixture.forms import FORMS
from tightbound._mixture.posterior import Prior, VariationalBayes
from tightbound._typing import Floats
from tightbound.variational import Moments, Wishart


def like_the_others(
    model: VariationalBayes, own: Moments, others: Sequence[Moments]
) -> VariationalBayes:
    """The model with a Wishart prior centred on the other classes' pooled covariance.

    The evidence sets its strength: weak gives quadratic discriminants, and strong gives linear.
    The class's own rows have no part in the centre, so its bound compares fairly with others.
    """
    size, blur = len(model.blur), np.diag(model.blur)
    count = sum(max(float(each.weight) - 1, 0.0) for each in others)
    scatter = sum(each.scatter + each.weight * blur for each in others)
    variances = (np.diagonal(scatter) + 4 * model.columns.variance) / (count + 8)
    pooled = (scatter + size * np.diag(variances)) / (count + size)

    strengths = np.geomspace(1, count + size + 1, 12)
    priors = Wishart(size + 1 + strengths, strengths[:, None, None] * pooled)
    posteriors = priors.updated(own.weight, own.scatter + own.weight * blur)
    best = np.argmax(posteriors.log_normaliser - priors.log_normaliser)
    scale: Floats = priors.inverse_scale[best : best + 1]
    prior = Prior(dof=float(priors.dof[best]), inverse_scale=scale)
    return replace(model, form=FORMS["full"], prior=prior)
