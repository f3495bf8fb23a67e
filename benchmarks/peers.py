"""The peers' ways to choose the number of groups."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn import mixture

MCLUST = """
suppressMessages(library(mclust))
x <- as.matrix(read.table("rows"))
set.seed(0)
taken <- system.time(
  fit <- Mclust(x, G = 1:%d, control = emControl(itmax = c(1000, 100)), verbose = FALSE)
)[["elapsed"]]
p <- fit$parameters
sigma <- if (ncol(x) == 1) rep_len(p$variance$sigmasq, fit$G) else p$variance$sigma
cat(sprintf("%%.17g", c(taken, fit$G, p$pro, p$mean, sigma)))
"""


def split(rows):
    """Training rows, and a quarter to test on."""
    order = np.random.default_rng(0).permutation(len(rows))
    return rows[order[len(rows) // 4 :]], rows[order[: len(rows) // 4]]


def sklearn_bic(rows, largest):
    fits = (mixture.GaussianMixture(k, random_state=0).fit(rows) for k in range(1, largest + 1))
    return min(fits, key=lambda fit: fit.bic(rows))


def sklearn_bayes(rows, largest):
    model = mixture.BayesianGaussianMixture(n_components=largest, max_iter=1000, random_state=0)
    return model.fit(rows)


class Mclust:
    """R's mclust, over all its forms. `seconds` leaves out R's start and the files."""

    def __init__(self, rows, largest):
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "rows"), rows)
            Path(folder, "fit.R").write_text(MCLUST % largest)
            printed = subprocess.check_output(["Rscript", "fit.R"], cwd=folder, text=True)
        numbers = np.array(printed.split(), dtype=float)
        self.seconds, k, d = numbers[0], int(numbers[1]), rows.shape[1]
        weights, means, covariances = np.split(numbers[2:], [k, k + k * d])
        self.parts = list(
            zip(weights, means.reshape(k, d), covariances.reshape(k, d, d), strict=True)
        )

    def _logits(self, rows):
        logits = []
        for weight, mean, covariance in self.parts:
            sd = np.sqrt(covariance.diagonal())  # SciPy takes columns of unlike scale as singular
            normal = multivariate_normal(mean / sd, covariance / np.outer(sd, sd))
            logits.append(np.log(weight) + normal.logpdf(rows / sd) - np.log(sd).sum())
        return np.array(logits)

    def predict(self, rows):
        return self._logits(rows).argmax(0)

    def score(self, rows):
        return logsumexp(self._logits(rows), axis=0).mean()
