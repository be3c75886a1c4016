"""The baseline of Yamashiro et al. (2021): principal components, then a support vector machine."""

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.svm import SVC

_VARIANCE = 0.95


def pca_svm(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Scores (test cells, classes) of an RBF machine, with C = 1 and balanced classes, on flattened crops.

    It sees the components that explain 95% of the variance of `train`.
    """
    # With a linear kernel this is plain PCA, and much faster while there are fewer cells than pixels.
    pca = KernelPCA(kernel="linear", eigen_solver="dense")
    components = pca.fit_transform(train.astype(np.float64))
    if not components.size:
        return np.zeros((len(test), labels.max() + 1))
    kept = np.searchsorted(np.cumsum(pca.eigenvalues_) / pca.eigenvalues_.sum(), _VARIANCE) + 1
    machine = SVC(C=1, gamma="scale", class_weight="balanced").fit(components[:, :kept], labels)
    scores = machine.decision_function(pca.transform(test.astype(np.float64))[:, :kept])
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
