"""The operator's prompts for tubes and racks."""
