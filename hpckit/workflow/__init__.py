"""Steps and the jobs that chain them: models, execution, cost plans and status."""
