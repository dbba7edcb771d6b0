"""One folder for each job, with its observe, plan and apply. Jobs never import one another."""
