"""The search behind `km` and `query_learn`, which spends computing to save queries."""
