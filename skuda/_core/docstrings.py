"""The descriptions of parameters and attributes that several estimators share."""

from string import Template

SHARED = {
    "init": """
init : {"structure", "source"}, default="structure"
    Start from the inference of :class:`AdaptedClassifier`, or from the source alone as the
    paper does.""",
    "target_prior": """
target_prior : array-like or mapping, default=None
    The target's class shares or counts, if you know them: in the order of `classes_`, or by
    label. A class with a share of zero is never predicted.""",
    "unknown_label": """
unknown_label : label, default=None
    Turns on the open set: rows of classes that the source lacks get this label. It must be of
    the same kind as the other labels and differ from them all.""",
    "predict_for": """
predict_for : {"accuracy", "mean_recall"}, default="accuracy"
    Weigh classes by their shares in the target, or weigh all that are found there equally.""",
    "adversarial_weight": """
adversarial_weight : float, default=1.0
    The size that the reversed gradient ramps up to.""",
    "adversarial": """
n_steps : int or "auto", default="auto"
    Steps of the adversarial stage. "auto" is 300, or 30 where there is a structure start. With
    that start and "auto" for both stages, no network is trained if the features have not moved.
learning_rate : float, default=0.001
    Adam's first step size in the adversarial stage. It decays to zero along a cosine.""",
    "refresh_every": """
refresh_every : int, default=20
    Steps between refreshes of the target's pseudo-labels, and between records in `history_`.""",
    "network": """
source_steps : int or "auto", default="auto"
    Steps of the source stage. "auto" is 500, or 60 where there is a structure start, and above
    40 classes grows as their root; with a structure start, up to 400 classes.
source_learning_rate : float, default=0.01
    Adam's first step size in the source stage. It decays to zero along a cosine. In both stages, a
    layer of more than 256 inputs takes a step that is smaller in proportion.
hidden_size : int, tuple of int or "auto", default="auto"
    The widths of the encoder's layers. "auto" is one of 128, and grows like `source_steps`; with
    a structure start, up to 100 classes.
dropout : float, default=0.5
    The share of hidden units dropped in training.
weight_decay : float, default=0.003
    The L2 penalty on all weights.
batch_size : int, default=128
    Rows of each domain in a step.
callback : callable, default=None
    Called at each record of `history_` with the model so far, which can predict. What it returns
    is recorded as "score", and has no effect on the fit.
verbose : bool, default=False
    Name each part of the fit as it starts, with progress bars for the passes and the training.""",
    "features": """
n_components : int, "auto" or None, default="auto"
    Principal components of both domains that the method sees. "auto" is 256 or, where the inference
    is learned from wider rows, the part of them that it needs. None keeps the features as they
    are.
scale : bool, default=True
    Give the method columns in units of their own and rows of about unit length. The inference
    always scales and projects, whatever this and `n_components` are.""",
    "run": """
device : str or torch.device, default="auto"
    Where to fit. "auto" trains a network on CUDA if there is one. An estimator without a network
    then works where its input is.
random_state : int, RandomState or None, default=None
    An integer gives the same model again on the same machine, device and number of threads. It
    seeds what learns from the inference, which itself always draws the same numbers.""",
    "paper": """
Parameters
----------
**changes
    Parameters to set otherwise.

Returns
-------
estimator
    Not yet fitted.""",
    "attributes": """
classes_ : ndarray of shape (n_classes,)
    The sorted labels.
source_prior_ : ndarray of shape (n_classes,)
    The source's class shares, by weight.
target_prior_ : ndarray of shape (n_classes,)
    The target's estimated class shares: its mean probabilities under ``predict_for="accuracy"``.
class_imbalance_ : float
    KL(target_prior_ || source_prior_) in nats, over the source's classes.
target_proba_ : ndarray of shape (n_target, n_classes)
    ``predict_proba`` of the target that `fit` saw.
target_agreement_ : float
    The accuracy that the default inference expects of the predictions. This is what
    :func:`skuda.metrics.target_scorer` returns.
history_ : list of dict
    The mean losses and discriminator outputs between records, and the estimated shares.
n_iter_ : int
    Training steps taken.
encodings_ : dict
    What is done with each column of the input, by its name or its position.
n_features_in_ : int
    The number of features.
feature_names_in_ : ndarray of shape (n_features_in_,)
    The column names, if the source had any.""",
}


def with_shared_docs[Documented](item: Documented) -> Documented:
    """Replace each `$name` in the docstring of a class or a function."""
    parts = {name: text.lstrip("\n") for name, text in SHARED.items()}
    item.__doc__ = Template(item.__doc__ or "").substitute(parts)
    return item
