"""What comes before a model: encoding, normalising, expanding and choosing columns."""
