"""An analysis, a metric and a format that hpckit finds through entry points."""
