"""`km`: a search that keeps every answer, and stops as soon as fresh points prove its result."""
