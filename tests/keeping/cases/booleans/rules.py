import numpy as np


def decide(t):
    return np.where(np.where(t["member"], t["basket"] > 30, t["basket"] > 70), "free", "paid")
