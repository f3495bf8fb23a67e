"""Finding the structure: varied starts, then moves that are kept only if they raise the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from tightbound._mixture.births import births
from tightbound._mixture.fit import Fit
from tightbound._mixture.model import AnyModel
from tightbound._mixture.moves import Memberships, compatible, together
from tightbound._mixture.openings import Openings
from tightbound._mixture.proposals import Proposals
from tightbound._mixture.starts import one_gaussian
from tightbound._mixture.trials import Trials
from tightbound._sources import ArraySource

_SKETCH_STEPS, _SKETCH_LEAN = 10, 5e-4
_BIRTH_ROUNDS = 3


@dataclass(frozen=True)
class Search:
    """Explore on a small sample, improve on larger ones, and look for rare groups in all rows."""

    trials: Trials
    n_starts: int = 1
    seeding: str = "kmeans"
    hints: Sequence[Fit] = ()
    """Fits to the first sample, to start from."""
    hasty: bool = False
    """Whether any good density will do, so that few starts and moves need trying."""

    def run(self, models: Sequence[AnyModel]) -> Fit:
        """The best fit, converged only as far as comparing needs."""
        trials, survey = self.trials, self.trials.survey
        if trials.most == 1:  # one optimum, so nothing to search for
            trials.allow(1.0)
            tally = one_gaussian(survey, dense=any(model.form.dense for model in models))
            states = [model.state_for(tally.shaped(model.form.dense)) for model in models]
            return trials.ranked(map(trials.settle, models, repeat(survey.rows), states))[0]
        *smaller, largest = survey.samples
        first, *later = [*(s for s in smaller if s.n_rows >= 8 * trials.fewest), largest]
        openings = Openings(trials, first, self.seeding)
        if self.hasty or self._only_a_curve(models):
            fits = trials.ranked(self._sketch(model, openings) for model in models)
        else:
            fits = self._explore(models, openings)
        for number, sample in enumerate(later):
            trials.allow(0.5 / len(later))
            fits = [trials.carry(fit, sample) for fit in fits[: 2 if number == 0 else 1]]
            fits = trials.ranked([self._improve(fit, sample) for fit in trials.ranked(fits)])
        fit = fits[0]
        if fit.model.entropy_penalty and fit.size < trials.most:
            fit = self._split_at_valleys(fit, models, largest)
        return fit if survey.whole else self._add_rare_groups(fit)

    def pilot(self, model: AnyModel) -> Fit:
        """A quick search of one model, on the first sample alone."""
        sample = self.trials.survey.first_sample
        self.trials.allow(0.2)
        return self._develop(list(Openings(self.trials, sample).ladder(model)), sample)

    def _explore(self, models: Sequence[AnyModel], openings: Openings) -> list[Fit]:
        """The best fit of each model, best first. Each also starts from what the others found."""
        trials, sample = self.trials, openings.sample
        hints = [fit for fit in self.hints if trials.fewest <= fit.size <= trials.most]
        fits: list[Fit] = []
        for model in models:
            trials.allow(0.5 / len(models))
            begun = [
                trials.adopt(model, other, sample) for other in trials.ranked(hints + fits)[:1]
            ]
            if not any(hint.model.form == model.form for hint in hints):
                begun += openings.ladder(model)
            fits.append(self._develop(begun, sample))
        fits = trials.ranked(fits)
        trials.allow(0.5)
        patience = 3 if len(trials.survey.samples) < 3 else 1  # larger samples will try again
        for index, fit in enumerate(fits[:2]):
            others = [other for other in fits if other is not fit and not trials.exhausted]
            begun = [fit, *(trials.adopt(fit.model, other, sample, fit.score) for other in others)]
            if index == 0:
                begun += openings.restarts(fit, self.n_starts - 1)
            if (best := trials.ranked(begun)[0]) is not fit or (index == 0 and patience > 1):
                fits[index] = self._improve(best, sample, 1 if index else patience)
        return trials.ranked(fits)

    def _develop(self, begun: list[Fit], sample: ArraySource) -> Fit:
        """Improve the best start. Where overlap is charged, the best density gets a chance too.

        From too few groups no single split may pay that charge; from too many, merges do.
        """
        best = self.trials.ranked(begun)[0]
        densest = max(begun, key=lambda fit: fit.score_with_overlap)
        chosen = [best, densest] if densest.size > best.size else [best]
        return self.trials.ranked([self._improve(fit, sample) for fit in chosen])[0]

    def _improve(self, fit: Fit, sample: ArraySource, patience: int = 1) -> Fit:
        """Make moves until `patience` rounds of them in a row have failed."""
        failures = 0
        while failures < patience and (not self.trials.exhausted or fit.size < self.trials.fewest):
            proposals = Proposals(self.trials, fit, sample, failures)
            tallies = chain(proposals.sure(), proposals.doubtful())
            better = self.trials.first_better(fit, sample, tallies)
            fit, failures = (fit, failures + 1) if better is None else (better, 0)
        return fit

    def _only_a_curve(self, models: Sequence[AnyModel]) -> bool:
        """Whether the job is the density of one long column, whose many optima all fit alike."""
        survey = self.trials.survey
        long_column = survey.source.n_columns == 1 and survey.total_weight > 10_000
        free = self.trials.fewest == 1 and self.n_starts == 1
        return long_column and free and not models[0].entropy_penalty

    def _sketch(self, model: AnyModel, openings: Openings) -> Fit:
        """Two starts, short climbs, and only the moves that are expected to gain."""
        trials, sample = self.trials, openings.sample
        trials.allow(1.0)
        states = (openings.state(model, size) for size in (1, 3))
        begun = (trials.settle(model, sample, state, max_iter=_SKETCH_STEPS) for state in states)
        fit = trials.ranked(begun)[0]
        # Short climbs leave gains behind, which a move would collect whether it helps or not.
        lean = _SKETCH_LEAN * fit.weight
        while not trials.exhausted:
            tallies = Proposals(trials, fit, sample, probe_steps=4, lean=lean).sure()
            better = trials.first_better(fit, sample, tallies, _SKETCH_STEPS)
            if better is None or better.score < fit.score + lean * (better.size > fit.size):
                break
            fit = better
        return fit

    def _split_at_valleys(self, best: Fit, models: Sequence[AnyModel], sample: ArraySource) -> Fit:
        """The charge for overlap would also merge close groups that the rows show to be two.

        Such a split needs only to raise the bound, under the first and most flexible model.
        Fewer groups are then out of the question.
        """
        trials, model = self.trials, models[0]
        trials.allow(0.2)
        fit = best if best.model is model else trials.adopt(model, best, sample)
        while fit.size < trials.most and not trials.exhausted:
            cuts = (
                Proposals(trials, fit, sample, attempt, probe_steps=14) for attempt in (0, 1, 3)
            )
            for tally in chain.from_iterable(cut.at_valleys() for cut in cuts):
                trial = trials.settle(model, sample, model.state_for(tally, fit.state))
                if trial.size > fit.size and trial.score_with_overlap > fit.score_with_overlap:
                    fit = trial
                    break
            else:
                break
        if fit.size <= best.size:
            return best
        trials.fewest = fit.size
        simpler = (trials.adopt(other, fit, sample, fit.score) for other in models[1:])
        return trials.ranked([fit, *simpler])[0]

    def _add_rare_groups(self, fit: Fit) -> Fit:
        """A group too rare for the sample shows among the worst-explained of all rows."""
        trials, rows = self.trials, self.trials.survey.rows
        trials.allow(0.5)
        fit = trials.carry(fit, rows)
        for _ in range(_BIRTH_ROUNDS):
            trials.allow(0.2)
            knots = births(fit, rows, trials.rng)[: trials.most - fit.size]
            if (grown := trials.first_better(fit, rows, together(fit.tally, knots))) is None:
                break
            # The few of a group's rows that were in the sample may have a component already.
            rare = grown.tally.counts < 10 * grown.weight / trials.survey.sample.n_rows
            merges = Memberships(grown, trials.survey.sample).merges
            merges = compatible([m for m in merges if m.gain > 0 and rare[list(m.removed)].all()])
            merges = merges[: grown.size - trials.fewest]
            fit = trials.first_better(grown, rows, together(grown.tally, merges)) or grown
        return fit
