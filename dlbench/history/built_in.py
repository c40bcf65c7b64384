"""The built-in algorithms. A test checks that none is missing."""

from .workloads import tracked

for _classes in [
    tracked("omp", "coder", gpu=True),
    tracked("ols", "coder"),
    tracked("lasso", "coder"),
    tracked("threshold", "coder"),
    tracked("shortlist-omp", "coder"),
    tracked("dct"),
    tracked("1onb"),
    tracked("sbo", n_bases=8),
    tracked("p-sbo", gpu=True, n_bases=9),
    tracked("ak-svd", iterations=10),
    tracked("pak-svd", gpu=True, iterations=10),
    tracked("k-svd", iterations=2),
    tracked("mini-batch", gpu=True, iterations=10),
    tracked("uonb", iterations=10),
    tracked("pairwise-ak-svd", iterations=10),
    tracked("tksvd", iterations=2),
    tracked("2ds", iterations=2),
    tracked("2dns", iterations=10),
    tracked("k-tsvd", iterations=3),
    tracked("sedil", iterations=10),
    tracked("sukro", iterations=3),
    tracked("composite", "denoiser"),
    tracked("sbo-c1", "denoiser", external_bases=8),
    tracked("sbo-c", "denoiser", external_bases=8),
    tracked("ak-c", "denoiser"),
    tracked("s-ak", "denoiser", external_bases=8),
    tracked("ak-s", "denoiser"),
    tracked("elad-aharon", "denoiser"),
    tracked("grouped", "denoiser"),
]:
    globals().update(_classes)
