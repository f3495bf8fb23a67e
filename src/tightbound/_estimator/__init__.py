"""What every estimator does at its door: check arguments and rows, and report progress."""
