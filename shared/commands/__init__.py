"""The command line: from `key=value` overrides to a typed task, and running it alone or as a sweep."""
