"""`tightbound impute`."""

from functools import partial

from sklearn.pipeline import Pipeline

from tightbound._cli import options
from tightbound._cli.job import Job
from tightbound._cli.results import IMPUTER
from tightbound._cli.terminal import working
from tightbound._io import counted
from tightbound._io.features import Use
from tightbound._io.reading import STANDARD_STREAM
from tightbound._mixture.bayesian import BayesianGaussianMixture
from tightbound._mixture.clustering import MixtureClustering
from tightbound._text import listed

_WIDEST = 200  # columns; a wider table is filled from its principal axes


def run(command: options.Impute) -> None:
    with Job.open(command, Use.NUMBERS) as job:
        _impute(job, command)


def _impute(job: Job, command: options.Impute) -> None:
    wide = partial(MixtureClustering, compute_labels=False)
    kind = BayesianGaussianMixture if len(job.names) <= _WIDEST else wide
    with working(command.quiet) as report:
        encoder = job.encoder(gaps="keep").fit(job.features.values, sample_weight=job.weights)
        mixture = kind(random_state=command.seed, verbose=report, device=command.device)
        mixture.fit(rows := job.rows(encoder))
        findings = job.findings(rows, encoder.columns_)
    model = Pipeline([("encode", encoder), (IMPUTER, mixture)])
    findings["filled"] = sum(findings["missing"].values())
    lines = [f"Filled {counted(findings['filled'], 'gap')} in {counted(findings['rows'], 'row')}."]
    others = (job.table.columns[name] for name in job.features.left_out)
    if unfilled := [column.values.name for column in others if column.values.has_nulls()]:
        lines.append(f"Gaps remain in the columns that were left out: {listed(unfilled)}")
    job.finish(
        model, findings, lines, out=command.out or (None if command.json else STANDARD_STREAM)
    )
