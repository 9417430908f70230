"""Extremely randomised trees (Geurts et al. 2006), kept as plain arrays."""

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from skuda._constants import LEAVES, TREES
from skuda._features.arrays import as_shares
from skuda._features.samples import Labelled
from skuda._model.parts import Forest


def grow_forest(
    table: np.ndarray, columns: np.ndarray, source: Labelled, rng: np.random.Generator
) -> tuple[Forest, np.ndarray]:
    """Return the forest, and each row's probabilities by the trees that never saw it."""
    n_rows, (fewest, most) = len(table), TREES
    table = np.ascontiguousarray(table)
    random_state = np.random.RandomState(rng.integers(2**31))
    out_of_bag = np.tile(1e-3 * source.shares, (n_rows, 1))
    roots = [0]
    nodes: list[tuple[np.ndarray, ...]] = []
    while len(nodes) < most and roots[-1] + 2 * LEAVES // fewest <= 2 * LEAVES:
        draws = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
        # With a limit on its leaves a tree numbers siblings in a row, as `Forest` needs.
        model = ExtraTreeClassifier(
            min_samples_leaf=2, max_leaf_nodes=LEAVES // fewest, random_state=random_state
        )
        tree = model.fit(table, source.codes, draws * source.weights, check_input=False).tree_
        proba, unseen = tree.value[:, 0], draws == 0
        out_of_bag[unseen] += proba[tree.apply(table[unseen])]
        leaf = tree.children_left < 0
        nodes.append(
            (
                np.where(leaf, 0, tree.feature).astype(np.int16),
                np.where(leaf, np.inf, tree.threshold).astype(np.float32),
                np.where(leaf, np.arange(len(leaf)), tree.children_left) + roots[-1],
                (255 * proba).round().astype(np.uint8),
            )
        )
        roots.append(roots[-1] + len(leaf))
    feature, threshold, left, votes = map(np.concatenate, zip(*nodes, strict=True))
    forest = Forest(columns, np.array(roots[:-1]), feature, threshold, left.astype(np.int32), votes)
    return forest, as_shares(out_of_bag)
