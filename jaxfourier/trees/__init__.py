"""Real decision trees: the exact best one, one fitted from queries, and lower bounds on the best one's error."""
