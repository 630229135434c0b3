"""Learners: from queries to a hypothesis with a measured error."""
