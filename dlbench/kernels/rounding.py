"""The thresholds below which a quantity counts as rounding error. Both devices use them.

All are multiples of the machine epsilon and apply relative to the data: none is absolute.
"""

NOISE_FLOOR = 8
"""A correlation below this many epsilons of the signal's norm is rounding, not signal."""

DEPENDENT = 32
"""An atom whose squared distance from the span of the chosen atoms is below this adds nothing.

The limit is multiplied by the squared norm of the combination of atoms that spans that distance,
since rounding in the Gram matrix is too. Otherwise coherent atoms would make the codes diverge.
"""

RESOLUTION = 64
"""Residual energy, tracked by subtraction, is unknown below this many epsilons of the signal's.

A smaller tolerance is not trusted. In float64, coding goes on until only rounding is left. In
float32, such a signal is handed to float64; see `recoding`.
"""

PARALLEL = 8192
"""A float32 signal goes to float64 if its first atom leaves under this many epsilons of its energy.

Other atoms may then tie with that one in float32, and yet leave clearly less.
"""

EXACT = 4
"""A residual below this many epsilons of the signal's norm is only the signal's own rounding."""

CANCELLING, SPOILT = 100, 0.1
"""When codes that were found again in float64 are refused, since float32 cannot hold them.

That is when their terms sum to more than CANCELLING times the signal's norm, and rounding those
would add more than the share SPOILT of the residual that the first codes left.
"""

ROUNDED_APART = 25
"""Atoms that differ by less than this many times `EXACT` differ only by their own rounding."""

PATH_NOISE = 8
"""On the lasso's path, a correlation's rounding is this many epsilons of the sum of its terms."""

PATH_PIVOT = 4
"""A float32 path goes to float64 if a new atom is within this many `DEPENDENT` of the others."""

PATH_DIGITS = 1024
"""A float32 path goes to float64 if its penalty falls below this many epsilons of the signal."""

ANCHOR = {4: 1e-6, 8: 1e-11}
"""The weight of the anchor in a polar factor, by the size of a float in bytes.

The anchor is the current basis. Adding a little of it settles a singular matrix's free directions.
"""

MAX_POLAR_STEPS = 100
"""The most Newton-Schulz steps for one polar factor.

More are needed only if the anchor exactly cancels a singular value. The result is then the anchor.
"""


def polar_scales(itemsize: int) -> list[float]:
    """The scale for each Newton-Schulz step, to take singular values in [ANCHOR / 2, 1] near 1.

    A step maps x to f(a x), with f(t) = t (3 - t^2) / 2. The best a gives both ends of the
    interval the same image. It is capped so that rounding cannot push the top past f's root.
    """
    low, scales = ANCHOR[itemsize] / 2, []
    while low < 0.999:
        scale = min((3 / (1 + low + low * low)) ** 0.5, 1.7)
        low = scale * low * (3 - (scale * low) ** 2) / 2
        scales.append(scale)
    return scales
