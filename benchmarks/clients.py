"""Two packages that call `sklearn.mixture`, run as they are and with our classes in its place.

python benchmarks/clients.py [rdt pyod]
"""

import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import main, seconds, table, table_path
from scipy.stats import ks_2samp
from sklearn import metrics, mixture

import tightbound as tb

warnings.simplefilter("ignore")  # the peers' own


def normalised(library, frame):
    from rdt.transformers import ClusterBasedNormalizer

    with patch.object(mixture, "BayesianGaussianMixture", library):
        normaliser = ClusterBasedNormalizer()
        normaliser.fit(frame, frame.columns[0])
    return normaliser


def soundness(normaliser, frame):
    """The share of rows that come back, and how far a column drawn through it is from the real."""
    column, coded = frame.iloc[:, 0], normaliser.transform(frame)
    returned = np.isclose(normaliser.reverse_transform(coded).iloc[:, 0], column, atol=1e-6).mean()
    coded.iloc[:, 0] = np.random.default_rng(0).normal(0, 0.25, len(coded))
    drawn = normaliser.reverse_transform(coded).iloc[:, 0]
    return f"{returned:.2%}", f"{ks_2samp(drawn, column).statistic:.3f}"


def rdt(report):
    names = "column", "fit, ms", "× scikit-learn", "rows restored", "theirs", "KS", "theirs"
    report.heading("RDT's `ClusterBasedNormalizer`", *names)
    for name, column in [("adult", "age"), ("adult", "fnlwgt"), ("diamonds", "price")]:
        frame = pd.read_parquet(table_path(name))[[column]].astype(float)
        kinds = tb.BayesianGaussianMixture, mixture.BayesianGaussianMixture
        (us, them), fitted = seconds(*(partial(normalised, kind, frame) for kind in kinds))
        (back, ks), (their_back, their_ks) = (soundness(each, frame) for each in fitted)
        figures = f"{us * 1e3:.0f}", f"{them / us:.0f}", back, their_back, ks, their_ks
        report.row(f"`{name}` {column}", *figures, met=them > 2 * us)


def detected(library, rows, size):
    from pyod.models import gmm

    with patch.object(gmm, "GaussianMixture", library):
        return gmm.GMM(size, random_state=0).fit(rows).decision_scores_


def pyod(report):
    from pyod.utils.data import generate_data_clusters

    report.heading("PyOD's `GMM`", "rows", "K", "fit, ms", "× scikit-learn", "AUC", "theirs")
    letters, names = table("letter")
    kept = (names != "Z") | (np.arange(len(names)) % 10 == 0)
    made = generate_data_clusters(200_000, 100, 5, 10, 0.01, random_state=0)
    for name, rows, is_odd, sizes in [
        ("`letter`, with a tenth of its Z", letters[kept], names[kept] == "Z", (1, 10)),
        ("PyOD's 5 clusters, 200,000 × 10", made[0], made[2], (1, 5)),
    ]:
        for size in sizes:
            kinds = tb.GaussianMixture, mixture.GaussianMixture
            (us, them), scores = seconds(*(partial(detected, kind, rows, size) for kind in kinds))
            areas = (f"{metrics.roc_auc_score(is_odd, each):.3f}" for each in scores)
            report.row(name, size, f"{us * 1e3:.0f}", f"{them / us:.1f}", *areas, met=them > us)


if __name__ == "__main__":
    main(rdt, pyod)
