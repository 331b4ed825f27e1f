"""Every hand-set number that moves the voice's threshold. All the others are fitted from data.

`benchmarks/rates.py --left-out` chooses the first afresh with each corpus left out, to show how far it carries.
"""

# Strangers' scores have a longer upper tail than a normal distribution has, since a few pairs of voices are very alike.
# The score that is n deviations out on a normal curve lies at n + TAIL_SKEW × n² instead.
TAIL_SKEW = 0.06

# The regression's regularisation: how far each weight is expected to lie from its prior value. A quality measure can
# move strangers' mean by about one deviation, but changes the logarithm of their spread by far less.
MEAN_WEIGHT_DEVIATION = 1.0
SPREAD_WEIGHT_DEVIATION = 0.04

# The calibration set's groups of ordinary speech are far larger than those with hum, music and so on. A trial counts
# as its group's size to the power of minus this. A higher value is safer in unfamiliar sound, and stricter elsewhere.
GROUP_BALANCE = 0.25

# A store needs this many people to serve as a cohort. With fewer, a voice has too few neighbours of its own sex.
FEWEST_IN_COHORT = 10

# A larger store is sampled down to this many, which bounds the cost of a trial.
MOST_IN_COHORT = 256

# A side's neighbours are the NEIGHBOURS × √people who score highest against it, so that a large store can find people
# on the same kind of device. The SKIPPED × √people who come before those are passed over, since they may be that very
# speaker, under their own name or another.
NEIGHBOURS = 1.5
SKIPPED = 0.5

# The number of people at which a store's measure of the spread counts as much as the model's.
HALF_TRUST = 10

# A spread is measured from the median to the score that this share of strangers exceed. Further out, a store's pairs
# include people who enrolled twice.
SPREAD_RATE = 0.15

# How the rate is spent over a login's tries or a call's looks, as margins (see `sequential`). The main chance gets
# 71% of the rate, and each of the others 35%. That adds up to about the whole, because a stranger who passes one of
# them usually passes the others too.
MAIN_CHANCE = 0.5
OTHER_CHANCES = 1.5
