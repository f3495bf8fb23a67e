"""Numba leaf loops on arrays and scalars. Importing a module here loads Numba."""
