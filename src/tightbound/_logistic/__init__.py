"""Bayesian logistic regression: the pass, the updates and the estimator."""
