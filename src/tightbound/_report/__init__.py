"""One self-contained page for each command's result."""
