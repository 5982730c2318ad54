"""Every threshold that a cause depends on, with its reason. None of them changes a verdict.

Unless its comment says otherwise, each is a share of the larger of the things compared.
"""

# When two things are the same.
SETTING = 1e-6  # TF1 rounds its settings to float32
DATA = 2e-6  # data pass through no arithmetic but their scaling
SCALAR = 1e-5  # a loss or a scheduled rate comes from a few float32 operations
CLOSE = 2e-4  # two float32 gradients that are meant to be equal are well within this
FITTED = 1e-3  # a step is a difference of rounded weights, so a factor fitted to it is coarser
NOT_ROUNDING = 0.01  # two gradients that are nothing but rounding are further apart than this
STEP_ROUNDINGS = 4  # of a weight, in such a difference
STEP_FACTOR = 5e-5  # a factor nearer to 1 than this is the rounding of Adam's betas

# Results in the forward pass. Sums over a tensor average its rounding out.
RESULT = 1e-5  # of the spread: a normalization magnifies the rounding of what it takes
RESULT_ROUNDINGS = 4  # of the size, for values that are nearly constant
MOST_CANDIDATES = 40  # on each side: a loop that is unrolled repeats one at each time step
NOISE = 1e-3  # the two sides scale the very same draw, so no room is needed for chance

# Batches.
MOST_COLUMNS = 64  # compared of a wide table, whose columns are all loaded in one way
FEWEST_ROWS = 4  # fewer lie near a straight line by chance
CORRELATED = 0.999  # two columns that are this alike hold the same rows
MANY_ROWS, CORRELATED_IF_MANY = 12, 0.979  # chance does less with more rows
STRAIGHT = 1e-5  # one column is a scaled copy of the other
DTYPE_ROUNDINGS = 30  # of the shorter float, magnified by the data's distance from zero

# Penalties and decay.
PENALTY_ROWS = 5000  # gradients that a fit uses: far more than it has unknowns
PENALTY_LEFT = 2e-3  # of the penalty's effect, that the fit may leave unexplained
PENALTY_ROUNDING = 5e-7  # of the gradient, likewise
PENALTY_CLEAR = 0.2  # of its effect: with more room than this, anything would fit
PENALTY_TERM = 0.02  # of the largest term: smaller ones are the fit's own noise
PENALTY_PART = 4  # a penalty on part of a variable covers this many values, and one in this many
DECAY = 0.02  # a decay is small beside the step, so it is measured coarsely

# Optimizers.
SAME_SCHEDULE = 0.1  # two changing rates this near are one schedule, counted from another step
OWN_RATE = 5e-3  # a variable's own factor is fitted to fewer values
EPSILONS = 1e4  # Adam's epsilon changes the step of a gradient this many times larger...
EPSILON_EFFECT = 0.01  # ...by less than this
SAMPLED_NORM = 0.05  # the norm of a large gradient is estimated from a sample
