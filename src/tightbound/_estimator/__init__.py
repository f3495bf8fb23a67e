"""What every estimator does at its door: check arguments, rows and labels."""
