"""Every tuned constant of the scaling and the inference. One set serves all data.

docs/inference.md explains the steps that they belong to.
"""

# The inference draws the same numbers for every `random_state`, so that the candidates of a search
# are all judged by one reference.
INFERENCE_STATE = 0

# Budgets. They bound time, memory and the saved file.
SOURCE_VALUES = 2**23  # the source is sampled to this many values,
SOURCE_ROWS = 4096, 65_536  # but to a number of rows in this range
TARGET_ROWS = 4096
ROWS_PER_CLASS = 20  # of either domain, where many classes make that more
COLUMN_VALUES = 2**20  # for the columns' medians and units,
COLUMN_ROWS = 512, 1024  # again within a range of rows
AXES_ROWS = 2048  # for principal axes
BULK_ROWS = 300  # for where the bulk of a target lies
HOLDOUT_ROWS = 750  # in each half of the source
CALIBRATION_VALUES = 2**20  # rows times classes
COMPONENTS = 256
WORD_COMPONENTS = 768  # word counts spread their signal over more components than activations
MOSTLY_ZERO = 0.1  # rows with fewer values filled than this are taken for word counts
SPARSE_COLUMNS = 2**15  # of a wide sparse matrix, the commonest are used
KERNEL_CENTERS = 256  # of the source's kernel regression
CENTERS = 400  # of a correction,
EXTRA_CENTERS = 1200  # which gets more with labels or with many classes
FOURIER_FEATURES = 128  # random Fourier features in the test for shift
TREES = 16, 64  # as many as fit in about
LEAVES = 2**16  # this many leaves
VOTES = 2**24  # or leaves times classes
FOREST_COLUMNS = 256
CATEGORIES = 64  # of a column, one-hot; with more, each is encoded by its classes' rates,
RATED_CATEGORIES = 2**15  # up to this many
HASHED_WORDS = 2**14  # of text that only a user's classifier understands
MANY_CLASSES = 100  # above this, linear models are solved as discriminants, and EM is cut short
FITTED_CLASSES = 32  # about the most of any real data set that the constants were chosen on

# Raw tables.
FREE_TEXT_WORDS = 6  # in a cell, on average; fewer are names or addresses
EXPECTED_REPEATS = 10  # where chance would give so many, a column without any is an identifier

# Scaling.
UNIT_QUANTILE = 0.9  # of a column's distances from its median, which for a normal column is
UNIT_SIGMAS = 1.645  # this many standard deviations
CLIP = 6.0  # units
ONE_SIDED = 0.99  # |sum| / sum of magnitudes, above which a column holds magnitudes
NARROW = 32  # columns, around which a row's length turns from signal into noise
LABEL_SIGNAL = 0.9  # of a column's variance between the classes, above which it may be the label

# The source model.
FOLDS = 3
LOGISTIC_C = 1, 10, 100  # scikit-learn's C, for rows of unit length
MOST_SIGMAS = 8  # the largest value of a standardised column
LOGISTIC_STEPS = 15
FOLDS_TOLERANCE = 1e-3  # of their summed loss; averaging and calibration make up for the rest
KERNEL_RIDGES = 0.03, 0.1, 0.3, 1, 3, 10
KERNEL_INVERSE_TEMPERATURE = 6.0  # turns regressed indicators into logits, before calibration
KERNEL_WEIGHT = 0.25
LEAST_WEIGHT = 0.2  # of the linear model or the forest, as a shift may favour either
FLOOR = 2e-3  # probability spread over the classes before a logarithm
CALIBRATION_PRIOR = 0.5  # the precision that holds a calibration to the identity

# A smaller target may show that its features have moved, but not how. Nor do its class shares
# stand for those of later rows.
FEWEST_ROWS = 20

# The test for shift: features count as moved from the first p-value, and fully from the second.
SHIFT_P_VALUES = 1e-3, 1e-6
CONFIDENCE_SLACK = 0.01  # so does a loss of confidence beyond this,
SEVERAL_CLASSES = 16  # or beyond more with fewer classes than this

# Broken columns.
QUANTILES = 33
UNIT_RATIO = 2.2  # of the spreads, from which a column may have another unit,
UNIT_MISFIT = 0.5  # if its quantiles then meet the source's within this part of their spread
GROSS_FACTOR = 30  # a larger one is undone even where the other columns have moved
NOISY_RATIO = 1.7  # of the variances, from which a column is noisy,
NOISY_SIGMAS = 4  # if that is beyond chance
INTACT_MOVE = 0.003  # the mean squared move of the other columns, in variances
WIENER_RIDGE = 0.05
MOST_GAIN = 2  # by which a denoised column is stretched back towards its spread in the source

# The class prior.
PRIOR_PULL = 0.02, 0.05  # the part of the rows that the source's shares count as: unmoved, moved
PRIOR_FLOOR = 0.05  # of its share of the source, so that an absent class can still be predicted
REGRET = 0.03  # the accuracy that a corrected prior may cost if the rows were only selected,
REGRET_ROWS = 400  # which grows as the square of the rows from this many on,
SELECTION_SIGMAS = (
    1,
    2.5,
)  # and falls to none as the scores vary less than label shift would let them,
SCORE_SLACK = 0.04  # given that a model differs from its folds' by about this part
PRIOR_STEPS = 40
SOFT_PRIOR = 0.1  # the part of the source's shares in shares estimated from moved features

# The neighbour graph.
NEIGHBOURS = 8
ONE_WAY_WEIGHT = 0.05  # a link that is not returned usually leads from a rare class into a big one
REACH = 0.55
HOPS = 3

# Classes as Gaussians.
SHRINKAGE = 0.5  # of a covariance, towards its mean variance
NOISE_WEIGHT = 0.4  # of what varies between target neighbours, in the classes' covariance,
NOISE_ROWS = 500  # half of which is reached at this many rows
MIXTURE_STEPS = 10
MIXTURE_START = 0.7  # a shift shrinks the classes' layout, at first by this factor
GAUSSIAN_STEPS = 8
FEWEST_STEPS = 2  # of the Gaussians' EM, where many classes cut them
ANCHOR_ROWS = 10  # a class with fewer target rows leans on the source

# Following clusters. Each pair is a value under skewed shares and under even ones.
CLUSTER_STEPS = 12
EVEN_WITHIN = 0.135  # nats from equal shares
TARGET_CONCENTRATION = 6.4, 10.6
SOURCE_CONCENTRATION = 12.0, 4.2
PRIOR_POWER = 0.65, -1.15
CLUSTER_ANCHOR_ROWS = 18, 2
ANNEALING_START = 0.25  # scores start at this part of their size, and the source's say ends at it
LINE_SCALE = 28  # on a line, a squared distance over this stands in for a cosine

# Vetoes. The other gating weights are fitted, and stand in gating_weights.py.
VETO_GRACE = 0.05  # an expert may fall this far behind the source model's accuracy,
VETO_EXCUSE = 0.3  # and by this part of the confidence that the source model lost on the target
VETO_SLOPE = 30  # log weight lost per unit of accuracy beyond that
CLUSTER_ROWS = (
    150  # in a target of so many rows, an expert that clusters them loses half its weight
)
SURE_SLOPE = 10  # likewise, per unit of confidence that only a user's classifier has kept
MOVE_GRACE = 0.5  # an expert may need a squared move larger than the source model's by this log,
MOVE_SLOPE = 4  # and loses this log weight per unit beyond
RIGID_BEND = 0.02, 0.05  # the classes' squared moves about their common one: rigid, and not
RIGID_SHARE = 0.8  # a larger class leaves too little to compare
GAUSSIANS_LEAD = 0.08, 0.16  # in kappa over every other expert, from where it counts to in full
LEAD_WEIGHT = 7  # the log weight that either gains
LEAST_CLASS_MOVE = 0.02  # of the variance within a class; smaller moves count as this

# Distillation.
LEAST_SOURCE_WEIGHT = 0.2  # with less, the source model is distilled like the other experts
LEADING_COMPONENTS = 48, 96  # that a model keeps, beside the axes that tell the classes apart:
ROWS_PER_COMPONENT = 40  # one for so many target rows
SUBSPACE_SHRINKAGE = 0.1  # of the target's covariance, in a discriminant of the inferred classes
CLUSTER_INVERSE_TEMPERATURE = 2.5  # a mean of experts is blurred; classes that are clusters are not
FAITHFUL = 0.95  # of the rows, on which a linear student must agree, or a kernel is tried too
LEAST_BIAS = -1.0  # nats by which a class may be held back, to meet the inferred shares
MOST_INVERSE_TEMPERATURE = 8.0
MOST_SMOOTHING = 0.5
CORRECTION_WIDTH = 2.0  # the kernel falls by this many e-folds at the median distance
CORRECTION_RIDGE = 0.03

# The open set.
NOVELTY_REACH = 0.85
NOVELTY_HOPS = 8
NOVELTY_SHRINKAGE = 0.3
LEAST_MATCH = 0.5, 0.6  # the range of the cross-validated threshold, as a shift blurs matches
UNKNOWN_CLUSTERED = 0.45  # the least kappa of source classes among which a new one can be found
MATCHED_CLASSES = 4  # the fewest whose contrasts can tell a poor match from a moved row
UNKNOWN_HOLDOUT = -0.1  # where the cluster expert does worse, known classes have several clusters
NEAR_QUANTILE = 0.1  # of the rows' distances to their classes, which stands for a known row's
EXPLAINED_MOVE = 0.9  # the part of the shift that far rows must account for
CORE_QUANTILE = 0.7  # the rows of a class that match better than this locate it in the target
UNKNOWN_LEAK = 0.25  # poor matches link to good ones less than this part of what chance gives,
UNKNOWN_APART = 0.22  # and lie further from the classes by this part of the way between two,
UNKNOWN_MARGIN = 0.1  # which is this much more than their leak

# Labels: a Gaussian process on the errors, whose kernel adds four terms with these weights.
NEARNESS = 0.4
WALKS = 0.6  # times how clustered the classes are
POSTERIORS = 0.6
COMMON_ERROR = 0.2
WALK_STEPS = 4  # of each of the two passes that find the graph's slow modes
CLUSTERED = 0.3, 0.9  # the kappas of classes that overlap, and of classes that are clusters
LABEL_NOISE = 0.7, 0.15  # likewise
SURPRISE = 2.0, 1.5  # a label's squared error over its variance: too large, and what it is cut to
MOST_OUTLIERS = 25  # more labels than bring so many outvote them anyway
REFIT_WEIGHT = 0.6  # of classes refitted to the corrected probabilities, in a second prior
UNSHIFTED_ERRORS = 0.3  # the variance of the errors where the features have not moved
LABELLED_ROWS = 4096  # of more, a sample is used
HELD_OUT_LABELS = 100  # from this many on, their leave-one-out accuracy outweighs the confidence
BY_OUTCOME = 0.1  # the prior odds that labels were chosen by their outcome,
NEARLY_ALL = 0.9  # which this part of them then has,
MISLED = 0.3  # and that shifted clusters have misled the inference instead
FIRST_SUGGESTIONS = 10  # by which suggested rows are recognised,
SUGGESTED_P_VALUE = 0.005  # also where a person has skipped some
RANDOM_P_VALUE = 0.01  # below which labelled rows are no random draw
CANDIDATES = 2048  # rows among which to suggest
LEAST_UNCERTAINTY = 0.2  # rows that seem certain count too, since a whole cluster can be wrong

# Reports.
SHIFT_FREEDOM = 5  # of Student's law, which the errors that a shift causes follow
CONCEPT_DRIFT = 0.1  # the prior odds that no explanation holds, which only labels can show
CALIBRATION_SLACK = 3  # times the sampling variance, as the same rows also chose the source model
LABELS_HALVE = 10  # labels that tell about as much as the inference without any
PRIOR_P_VALUE = 0.01
MOVED_COLUMNS = 5  # to name at the most,
LEAST_MOVE = 0.2  # each of which moved by at least this many standard deviations
LEAST_BROKEN = 0.02  # of the rows, with a new gap or category, to count as a change
VANISHED = 0.1  # of its share of the source
LOW_AGREEMENT = 0.7  # of the experts with the most likely class
RAW_COLUMN = 3.0  # standard deviations, or times the spread, at which a column looks unprocessed
USEFUL_LABELS = 20
USEFUL_GAIN = 0.02
LOST_RECALL = 0.15
SETTLED_WIDTH = 0.1  # of an interval for the accuracy

# Streams. Ages are in batches, of which one with few labels counts for less.
POOLED_ROWS = 256  # a smaller batch is adapted to together with the rows before it
ROWS_OF_A_BATCH = 64  # a smaller one ages what labels have shown of the accuracy in proportion
HELD_VALUES = 2**27  # of the batches that can still be labelled
REMEMBERED_LABELS = 4096
RESIDUAL_LABELS = 2048  # the latest of them, which correct the adapted model nearby
RESIDUAL_WIDTH = 10  # e-folds at the median distance
RESIDUAL_NOISE = 0.3
LABEL_HALF_LIFE = 4
LEAST_RECENCY = 0.02
LOSS_HALF_LIFE = 2
LABELS_OF_A_BATCH = 30  # more of one batch tell little more, as the next batch differs
STACKING_RIDGE = 0.7  # which holds the experts' weights near the first ones
STREAM_TREES = 32
BATCH_SPREAD = 0.06  # of a batch's accuracy, about its confidence and the recent surprise
SURPRISE_HALF_LIFE = 2.5
SURPRISE_LABELS = 25  # which count as much as the belief that there is none
ALARM_PROBABILITY = 0.8
HISTORY_BATCHES = 500
