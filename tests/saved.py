"""One small fitted model of each kind, and what it says of some rows.

`python tests/saved.py` writes those that the current format version lacks. Committed files are
never written again: every later release must open them.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
from making import groups, with_gaps
from scipy import sparse
from sklearn.pipeline import make_pipeline

import tightbound as tb
from tightbound._io.models import FORMAT_VERSION

FOLDER = Path(__file__).parent / "models"
METHODS = "predict_proba", "predict_interval", "score_samples", "impute", "transform"


def examples():
    """By name: an estimator, and the rows and labels to fit it to."""
    rows, labels = groups(90, 3)
    gappy, wide = with_gaps(rows, 0.1), groups(12, 70, 2)
    skewed = np.c_[np.exp(groups(200, 1, 1)[0]), np.ones(200)]
    text = pl.DataFrame({"x": gappy[:, 0], "kind": np.array(list("abc"))[labels]})
    logistic, process = tb.BayesianLogisticRegression, "dirichlet_process"
    return {
        "GaussianMixture": (tb.GaussianMixture(range(2, 4), covariance_type="diag"), gappy, None),
        "BayesianGaussianMixture": (tb.BayesianGaussianMixture(), gappy, None),
        "sticks": (
            tb.BayesianGaussianMixture(
                4, covariance_type="spherical", weight_concentration_prior_type=process
            ),
            rows,
            None,
        ),
        "MixtureClustering": (tb.MixtureClustering(), skewed, None),
        "reduced": (tb.MixtureClustering(), wide[0], None),
        "MixtureClassifier": (tb.MixtureClassifier(), gappy, labels),
        "BayesianLogisticRegression": (logistic(), rows, labels),
        "span": (logistic(), sparse.csr_array(wide[0]), wide[1]),
        "Scaler": (tb.Scaler("volume"), gappy, None),
        "PCA": (tb.PCA(2, whiten=True), gappy, None),
        "TableEncoder": (tb.TableEncoder(), text, None),
        "FewerFeatures": (tb.FewerFeatures(logistic(), "reduce"), gappy, labels == 1),
        "Pipeline": (make_pipeline(tb.TableEncoder(), tb.Scaler(), logistic()), text, text["kind"]),
    }


def first_rows(X):
    """As JSON."""
    if isinstance(X, pl.DataFrame):
        return X[:6].to_dict(as_series=False)
    return (X[:6].toarray() if sparse.issparse(X) else X[:6]).tolist()


def answers(model, rows):
    rows = pl.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    return {name: getattr(model, name)(rows).tolist() for name in METHODS if hasattr(model, name)}


if __name__ == "__main__":
    (folder := FOLDER / f"version{FORMAT_VERSION}").mkdir(exist_ok=True)
    for name, (model, X, y) in examples().items():
        if not (path := folder / f"{name}.safetensors").exists():
            tb.save(model.fit(X, y), path)
            public = sorted(key for key in vars(model) if key[0] != "_")
            record = {
                "rows": first_rows(X),
                "answers": answers(model, first_rows(X)),
                "attributes": public,
            }
            path.with_suffix(".json").write_text(json.dumps(record) + "\n")
