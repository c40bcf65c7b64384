"""Compare three learners from Python, and work with the table of results."""

import dlbench

table = dlbench.run(
    "all",
    "results/runs/example",
    tasks="representation",
    algorithms=["mini-batch", "ak-svd", "sbo"],
    settings={"n_train": 4000, "sparsity": [4, 8], "ak-svd.iterations": 20},
    seeds=2,
    device="cpu",
)
assert (table["status"] == "ok").all(), table["reason"]
means = table.groupby(["sparsity", "algorithm"])[["rmse", "learn_seconds", "coherence"]].mean()
print(means.round(4))
print("The report is results/runs/example/report.html")
