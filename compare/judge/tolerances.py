"""Every threshold that a verdict depends on, with its reason.

The residual of a value is the rewrite's step less the legacy one. Its tolerance is

    VALUE eps * (|value| + |step|)  +  STEP eps32 * |step|  +  the variable's noise,

where the noise is GRADIENT eps32 * the variable's recent largest step, plus MODEL eps32 * the
model's largest step so far. An adaptive optimizer scales that noise up where a gradient is small.
"""

EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
EPS32 = EPSILON["float32"]

# One update, in roundings.
VALUE = 4  # storing the weight
STEP = 512  # TF1 rounds rates and betas to float32, and Adam's 1 - beta_2 magnifies that
GRADIENT = 32  # a gradient is a sum of terms as large as its largest neighbour's
MODEL = 4  # a gradient that has cancelled keeps the rounding of the size that it once had
ALL_NOISE = 30  # once noise is a thirtieth of a gradient, an adaptive step may go either way
STEP_MEMORY = 0.9  # a velocity carries the rounding of earlier steps
MOVEMENT = 2  # tolerances that some step must exceed, or any rewrite would pass
DIVERGED = 1e15  # squares overflow float32 soon after, at a moment that depends on the formula

# Residuals summed over updates.
DRIFT_VALUES = 256  # followed in each variable
DRIFT_SPREADS = 6  # a random walk stays within this many of its standard deviations
DRIFT_SHARE = 0.25  # of a large variable's values that have to drift: a few do by chance
GAP_NOISES = 30  # a final gap this many times what noise produces is not rounding
GAP_STEPS = 10  # crossing a kink on one side only leaves a gap of a few steps

# Starts.
START = 1e-6  # of the largest value: a start may be computed, in either precision
SPREAD_RATIO = 2.0  # two draws whose spreads are further apart are not alike
MEAN_SPREADS = 0.5  # nor are two whose means are this many spreads apart
CHANCE_SPREADS = 4  # standard errors by which a sample may miss its distribution

# Evaluations, relative to the size of the outputs.
OUTPUT = 256  # roundings: a deep network adds up a few for each layer
AVERAGE = 1e-4  # between weights and an average that was never put back

GROSS = 10  # tolerances: amplified rounding creeps past its tolerance, and a mistake leaps
BROAD = 0.5  # of a variable's values: a flip at a kink leaves fewer outside
LOSS = 1e-4  # relative: two losses further apart do not differ by a flip, which is continuous
PROPORTION = 1e-2  # steps this nearly in proportion do not differ by one either

# Jitter, which tells amplified rounding from a difference.
JITTER = 16  # roundings: enough to cross any kink that rounding could
JITTER_TRIALS = 8  # in pairs of opposite sign
JITTER_SPREADS = 4  # of the change that jitter makes, added to a value's tolerance
JITTER_SHARE = 0.9  # of a variable's doubtful values, that jitter has to account for one by one
FIRST_STEPS = 100  # a start of zero has no size, so the size that it will soon have stands in
DOUBT_VALUES = 64  # kept of each doubt
REPEATS = 0.05  # a residual that changes by more than this share is not repeatable

SMALL_MODEL = 100  # values: such a model runs free first, and its coefficients are listed
