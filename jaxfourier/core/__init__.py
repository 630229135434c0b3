"""What every search and learner stands on: the learner interface, the one run, statuses, counts and checks."""
