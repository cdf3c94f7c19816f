"""The built-in metrics: one declaration in each module, and one line in `hpckit.registry`."""
