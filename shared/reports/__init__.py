"""Static reports: the report of a run, and the comparison of the jobs of a sweep."""
