"""What every search and learner stands on: statuses, query counts, argument checks and the drivers."""
