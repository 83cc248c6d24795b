# The small network for under a third of its usual time, which is enough to rank the rows of a sweep.
source: null
epochs: 4
