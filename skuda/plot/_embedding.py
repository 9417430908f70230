"""Both domains before and after adaptation, laid out by t-SNE."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.utils import check_array, check_random_state

from skuda._core.imbalance import check_labels
from skuda.model_selection._fitting import transform_for_last_step
from skuda.model_selection._rows import check_count, check_one_label_per_row, count_rows, take_rows
from skuda.plot._common import N_POINT_STYLES, add_legend, get_axes, last_step, point_style

N_COMPONENTS = 50  # t-SNE gains nothing from more


class EmbeddingDisplay:
    """Both domains before and after adaptation, by domain and by class.

    Source rows are filled and target rows hollow. Classes have a legend where there are at most
    42, the number of distinct pairs of colour and shape.

    Parameters
    ----------
    before, after : ndarray of shape (n_rows, 2)
        Each row's position before and after adaptation.
    labels : array-like of shape (n_rows,)
        Each row's class.
    is_target : array-like of bool of shape (n_rows,)
        Whether each row is the target's.
    predicted : bool, default=False
        Whether the target's labels are predictions, for the title to say so.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : ndarray of shape (2, 2) of matplotlib Axes
        By domain above and by class below; before on the left and after on the right.

    Examples
    --------
    >>> from skuda.baselines import SourceOnlyClassifier
    >>> from skuda.datasets import load_shifted_digits
    >>> from skuda.plot import EmbeddingDisplay
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> model = SourceOnlyClassifier(random_state=0).fit(Xs, ys, Xt)
    >>> EmbeddingDisplay.from_estimator(model, Xs, ys, Xt, yt, max_rows=50).after.shape
    (100, 2)
    """

    def __init__(
        self,
        before: np.ndarray,
        after: np.ndarray,
        labels: ArrayLike,
        is_target: ArrayLike,
        *,
        predicted: bool = False,
    ) -> None:
        self.before = before
        self.after = after
        self.labels = labels
        self.is_target = is_target
        self.predicted = predicted

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        Xs: Any,
        ys: ArrayLike,
        Xt: Any,
        yt: ArrayLike | None = None,
        *,
        max_rows: int = 400,
        random_state: int | np.random.RandomState | None = 0,
        ax: Any = None,
    ) -> Self:
        """Lay out a sample of each domain by t-SNE, and draw it.

        Parameters
        ----------
        estimator : fitted estimator or pipeline
            It has `embed`. For a pipeline, "before" is what its last step receives.
        Xs : array-like, sparse matrix, DataFrame or list of length n_source
            Source rows.
        ys : array-like of shape (n_source,)
            Source labels.
        Xt : array-like, sparse matrix, DataFrame or list of length n_target
            Target rows.
        yt : array-like of shape (n_target,), default=None
            Target labels. None draws the predicted ones.
        max_rows : int, default=400
            The most rows to take from each domain.
        random_state : int, RandomState instance or None, default=0
            Seeds the sample and t-SNE.
        ax : array-like of 4 matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        EmbeddingDisplay
        """
        model = last_step(estimator, "embed", "classes_")
        check_count(max_rows, "max_rows", least=2)
        random = check_random_state(random_state)
        inputs, embeddings, labels = [], [], []
        for domain, X_name, y_name, X, y in [
            ("source", "Xs", "ys", Xs, check_labels(ys, "ys")),
            ("target", "Xt", "yt", Xt, yt),
        ]:
            rows = np.sort(random.permutation(count_rows(X, X_name))[:max_rows])
            sample = transform_for_last_step(estimator, take_rows(X, rows))
            numbers = model._as_numbers(sample, X_name) if hasattr(model, "_as_numbers") else sample
            inputs.append(check_array(numbers, accept_sparse="csr", dtype=float, input_name=X_name))
            embeddings.append(model.embed(sample, domain=domain))
            if y is None:
                labels.append(np.asarray(model.predict(sample), dtype=object))
            else:
                y = check_labels(y, y_name)
                check_one_label_per_row(X, y, X_name, y_name)
                labels.append(y[rows].astype(object))
        return cls(
            _lay_out(inputs, random),
            _lay_out(embeddings, random),
            np.concatenate(labels),
            np.repeat([False, True], [len(each) for each in labels]),
            predicted=yt is None,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the four panels.

        Parameters
        ----------
        ax : array-like of 4 matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        self
        """
        labels, is_target = np.asarray(self.labels, dtype=object), np.asarray(self.is_target, bool)
        # An open-set estimator's label for "unknown" may be a number among names.
        classes = sorted(set(labels), key=lambda label: (isinstance(label, str), label))
        styles = {label: index % N_POINT_STYLES for index, label in enumerate(classes)}
        class_styles = np.array([styles[label] for label in labels])

        self.ax_ = get_axes(ax, (2, 2), (12.5, 9)).reshape(2, 2)
        self.figure_ = self.ax_[0, 0].figure
        by_class = "by class" + (" (target's predicted)" if self.predicted else "")
        for (upper, lower), when, points in zip(
            self.ax_.T, ("Before", "After"), (self.before, self.after), strict=True
        ):
            _scatter(upper, f"{when}, by domain", points, is_target.astype(int), is_target)
            _scatter(lower, f"{when}, {by_class}", points, class_styles, is_target)
        upper, lower = self.ax_[:, 1]
        add_legend(upper, [_key(upper, 0), _key(upper, 1, hollow=True)], ["Source", "Target"])
        if len(classes) <= N_POINT_STYLES:
            keys = [_key(lower, style) for style in styles.values()]
            add_legend(lower, keys, classes, ncols=1 + (len(classes) > 21), fontsize="small")
        return self


def _lay_out(domains: list[Any], random: np.random.RandomState) -> np.ndarray:
    is_sparse = any(map(sparse.issparse, domains))
    X: Any = (
        sparse.vstack(list(map(sparse.csr_array, domains))) if is_sparse else np.vstack(domains)
    )
    if min(X.shape) > N_COMPONENTS:
        X = PCA(N_COMPONENTS, random_state=random).fit_transform(X)
    elif is_sparse:
        X = X.toarray()
    if not np.ptp(X, axis=0).any():  # a collapsed embedding, which t-SNE cannot scale
        return np.zeros((len(X), 2))
    return TSNE(
        perplexity=min(30, len(X) / 4),
        init="pca" if X.shape[1] > 1 else "random",
        max_iter=500,
        random_state=random,
    ).fit_transform(X)


def _scatter(
    ax: Any, title: str, points: np.ndarray, styles: np.ndarray, is_target: np.ndarray
) -> None:
    for hollow in (False, True):
        for style in np.unique(styles[is_target == hollow]):
            chosen = points[(styles == style) & (is_target == hollow)]
            ax.plot(*chosen.T, markersize=4.5, alpha=0.8, **_dots(style, hollow))
    ax.set(title=title, xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])


def _key(ax: Any, style: int, hollow: bool = False) -> Any:
    return ax.plot([], [], **_dots(style, hollow))[0]


def _dots(style: int, hollow: bool) -> dict[str, str]:
    return {**point_style(style), "linestyle": "none", "fillstyle": "none" if hollow else "full"}
