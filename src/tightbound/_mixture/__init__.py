"""Gaussian and Student-t mixtures: the pass, the updates, the search and the estimators."""
