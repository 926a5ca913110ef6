"""A logistic regression, small enough to need only NumPy."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def _inputs(vectors: ArrayLike) -> Floats:
    """No feature is negative and most have long tails, so take logs. A null counts as 0."""
    logs = np.log1p(np.nan_to_num(np.asarray(vectors, dtype=np.float64)))
    return np.column_stack([logs, np.ones(len(logs))])


class Model:
    def __init__(self, vectors: ArrayLike, labels: ArrayLike) -> None:
        """Newton's method, with a ridge penalty."""
        inputs, truth = _inputs(vectors), np.asarray(labels, dtype=np.float64)
        self._weights = np.zeros(inputs.shape[1])
        for _ in range(12):
            chances = self.score(vectors)
            slope = inputs.T @ (chances - truth) + self._weights
            curve = (inputs.T * chances * (1 - chances)) @ inputs + np.eye(len(slope))
            self._weights -= np.linalg.solve(curve, slope)

    def score(self, vectors: ArrayLike) -> Floats:
        """The chance that each payment is fraud."""
        return np.asarray(1 / (1 + np.exp(-_inputs(vectors) @ self._weights)))
