"""
Look inside a fit
=================

Three pictures of one fitted model. None of them needs the target's labels; here they add the
truth to compare with.
"""

import matplotlib.pyplot as plt

from skuda import LADAClassifier
from skuda.datasets import load_shifted_digits
from skuda.plot import ClassSharesDisplay, EmbeddingDisplay, HistoryDisplay

Xs, ys, Xt, yt = load_shifted_digits()
model = LADAClassifier(
    refresh_every=5,  # also the steps between records in the history
    callback=lambda model_so_far: model_so_far.score(Xt, yt),  # recorded, never trained on
    random_state=0,
).fit(Xs, ys, Xt)

# %%
# The source's digits are about equally common. The model finds that the target's are not.

shares = ClassSharesDisplay.from_estimator(model, yt)

# %%
# The losses, the discriminator's output on each domain, and the callback's score. A discriminator
# that gives both domains about 0.5 does not tell them apart.

history = HistoryDisplay.from_estimator(model)

# %%
# Both domains as they came in, and as the classifier sees them.

embedding = EmbeddingDisplay.from_estimator(model, Xs, ys, Xt, yt, max_rows=150)
plt.show()
