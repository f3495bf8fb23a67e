"""What makes a mixture's components groups: the space they live in, and which of them count."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tightbound._mixture.columns import distinct_values
from tightbound._mixture.components import Components
from tightbound._mixture.fit import Fit
from tightbound._mixture.forms import FORMS, Form
from tightbound._mixture.passes import Labels, Members
from tightbound._mixture.posterior import Prior
from tightbound._mixture.search import Search
from tightbound._mixture.spaces import MOST_COLUMNS, Distinct, Map, Reduction, Space
from tightbound._mixture.student import StudentBayes
from tightbound._mixture.survey import Survey
from tightbound._mixture.warps import Warp, learn_warp
from tightbound._sources import ArraySource, Source
from tightbound._typing import Floats, Indices, Mask
from tightbound.variational import _linalg

# Nats a row by which warped columns must beat the data's own. A warp can also bend real,
# overlapping groups into fewer, and then it wins by little.
_WARP_MARGIN = 0.1
_FEWEST_MEMBERS = 5
_MOSTLY = 0.75


@dataclass(frozen=True)
class Setting:
    """A space, the rows as they are in it, and the variance over which to spread each value."""

    space: Space
    survey: Survey
    blur: Floats

    @classmethod
    def of(cls, survey: Survey) -> "Setting":
        """Without redundant columns, and reduced if there are too many."""
        setting = cls(Space(survey.source.n_columns), survey, survey.columns.grouping_blur)
        if distinct := Distinct.of(survey):
            setting = setting.then(distinct)
        if setting.space.n_columns > MOST_COLUMNS:
            setting = setting.then(Reduction.of(setting.survey))
        return setting

    def then(self, map: Map) -> "Setting":
        example = self.survey.sample.values
        space = self.space.then(map, example)
        survey = self.survey.through(map.forward, space.n_columns)
        if isinstance(map, Warp):
            return Setting(space, survey, map.carry(self.blur, self.survey.first_sample))
        return Setting(space, survey, survey.columns.grouping_blur)

    def sharpened(self) -> "Setting | None":
        """Without the spreading of commonest values, if it has any."""
        least = self.survey.columns.least_blur
        return replace(self, blur=least) if (least < self.blur).any() else None

    def model(self, form: Form, overlap_charge: float) -> StudentBayes:
        return StudentBayes(form, Prior(), self.survey.columns, self.blur, 0.0, overlap_charge)


@dataclass(frozen=True)
class Pilot:
    """A quick fit with full covariances on the first sample. Its score is in the data's units."""

    setting: Setting
    fit: Fit
    score: float

    @property
    def labels(self) -> Indices:
        return self.setting.survey.first_sample.map(Labels(self.fit.state.components))

    def models(
        self, forms: list[Form], overlap_charge: float, size_is_free: bool
    ) -> list[StudentBayes]:
        """A form too simple for the groups would tile each with components, so extras cost more."""
        first, *simpler = (self.setting.model(form, overlap_charge) for form in forms)
        if overlap_charge and size_is_free:
            simpler = [replace(model, free_size=self.fit.size + 1) for model in simpler]
        return [first, *simpler]


def choose_space(
    plain: Setting, overlap_charge: float, search_on: Callable[[Survey], Search]
) -> Pilot:
    """Keep the columns as they are, unless a warp leaves one group or is clearly better."""
    sample = plain.survey.first_sample
    weight = sample.weights.sum()

    def pilot(warp: Warp | None) -> Pilot:
        setting = plain if warp is None else plain.then(warp)
        fit = search_on(setting.survey).pilot(setting.model(FORMS["full"], overlap_charge))
        if warp is None:
            return Pilot(setting, fit, fit.score)
        price = len(warp.columns) * np.log1p(weight)  # two parameters each
        return Pilot(
            setting, fit, fit.score + warp.log_jacobian(sample.values) @ sample.weights - price
        )

    best = unwarped = pilot(None)
    if whole := learn_warp(sample, plain.blur, np.zeros(sample.n_rows, dtype=np.intp)):
        best = max(unwarped, pilot(whole), key=lambda each: each.score)
    if best.fit.size == 1:
        return best
    # A warp learned from all rows together squeezes the gaps between groups; learn it within them.
    if within := learn_warp(sample, plain.blur, best.labels):
        best = max(best, pilot(within), key=lambda each: each.score)
    return best if best.score > unwarped.score + _WARP_MARGIN * weight else unwarped


def rank_groups(is_group: Mask, components: Components, rows: Source) -> tuple[Indices, int]:
    """The components, with the groups first and from the largest down; and how many hold rows."""
    groups = np.flatnonzero(is_group)
    members = rows.reduce(Members(components[groups]))[1]
    ranking = np.argsort(-members, kind="stable")
    return np.r_[groups[ranking], np.flatnonzero(~is_group)], int(np.count_nonzero(members))


def real_groups(fit: Fit, survey: Survey) -> Mask:
    """The components that are groups: not a few outliers, and not one tied value of one column."""
    counts = fit.step.summary.counts
    real = counts >= min(
        (_FEWEST_MEMBERS - 0.5) * survey.row_weight * survey.duplication, 0.1 * counts.max()
    )
    if survey.source.n_columns > 1 and survey.columns.step.any() and real.sum() > 1:
        real &= ~_tied_values(fit, survey)
    real[counts.argmax()] = True
    return real


def rests_on_a_tie(fit: Fit, survey: Survey) -> bool:
    """Whether the rows of some component mostly share one value of a column."""
    sample = survey.sample
    labels = sample.map(Labels(fit.state.components))
    members = (np.flatnonzero(labels == k) for k in np.unique(labels))
    return any(
        _commonest_share(sample, rows, j) > _MOSTLY
        for rows in members
        for j in np.flatnonzero(survey.columns.heap).tolist()
    )


def _commonest_share(sample: ArraySource, rows: Indices, column: int) -> float:
    masses = distinct_values(sample.values[rows, column], sample.weights[rows])[1]
    return float(masses.max(initial=0) / (masses.sum() + 1e-300))


def _tied_values(fit: Fit, survey: Survey) -> Mask:
    """Components whose rows share one value of a column, and are ordinary in all the others."""
    sample, counts = survey.sample, fit.step.summary.counts
    labels = sample.map(Labels(fit.state.components))
    means, sds = fit.state.components.means, np.sqrt(_linalg.diagonals(fit.state.covariances))
    sds = np.broadcast_to(sds, means.shape)
    tied = np.zeros(fit.size, dtype=bool)
    for k in np.unique(labels):
        members = np.flatnonzero(labels == k)
        # In sds, from each larger group and from the whole table.
        apart = np.vstack(
            [
                (np.abs(means - means[k]) / np.hypot(sds, sds[k]))[counts > counts[k]],
                2 * np.abs(survey.columns.mean - means[k]) / np.sqrt(survey.columns.variance),
            ]
        )
        for j in np.flatnonzero(survey.columns.step).tolist():
            if (np.delete(apart, j, axis=1) < 1).all(1).any():
                tied[k] |= _commonest_share(sample, members, j) > 0.9
    return tied
