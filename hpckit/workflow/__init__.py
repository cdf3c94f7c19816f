"""Steps that take files to stored results, as the command line runs them."""
