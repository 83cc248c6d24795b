# Our own small network, which learns from random weights on a CPU in minutes.
source: null
