"""The sources of cut-outs. Each is one module here, and one preset in `conf/input` that has the name of its key."""
