"""Learn a dictionary of image patches, code another image's patches with it, and save it."""

import numpy as np
from skimage import data

import dlbench

rng = np.random.default_rng(0)
train = dlbench.patches.sample(np.float32(data.camera() / 255), (8, 8), 20_000, rng)
test = dlbench.patches.sample(np.float32(data.coins() / 255), (8, 8), 5_000, rng)

for name in ("dct", "mini-batch"):
    dictionary = dlbench.learn(train, name, n_atoms=256)
    codes = dlbench.encode(test, dictionary, sparsity=8)
    error = np.sqrt(np.mean((test - dictionary.decode(codes)) ** 2))
    print(f"{name}: RMSE {error:.4f} with 8 of {dictionary.shape[0]} atoms")

dictionary.save("atoms.npz")
print("Loaded", dlbench.load_dictionary("atoms.npz"))
