"""How far the mini-batch learner's atoms move, for its update on either device.

With E the residual of a batch and x the coefficients of atom d, AK-SVD's step is E^T x / |x|^2.
Here |x|^2 also counts earlier batches, faded, so an atom moves by the batch's share of its use.
"""

OVERSHOOT, LONGEST_STEP = 2.2, 1.4
"""The factor on the damped step, and the longest step as a multiple of the batch's AK-SVD step.

Stepping past each atom's own optimum makes up for moving it only once a batch.
"""

USE, CAPPED_USE = range(2)
"""The rows of `sums`: each atom's squared coefficients, and the same with each cut to its cap."""
