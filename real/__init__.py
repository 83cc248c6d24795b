"""Hardware drivers, one module or package for each device, and the operator's terminal prompts."""
