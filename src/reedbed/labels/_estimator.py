"""Label repair as a step of scikit-learn."""

from collections.abc import Iterable
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from reedbed._core.arrays import Mask
from reedbed._core.errors import InputError
from reedbed._io import frames
from reedbed.labels._repair import repair
from reedbed.labels._repaired import Action
from reedbed.labels._verified import is_table


def _inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self._inner(), method))


def _rows(value: Any, kept: Mask) -> Any:
    """The `kept` rows of what has one entry a row, in its own type; anything else as it is."""
    if isinstance(value, list | tuple) and len(value) == len(kept):
        return list(compress(value, kept))
    if getattr(value, "shape", ())[:1] != kept.shape:
        return value
    return getattr(value, "iloc", value)[np.flatnonzero(kept)]


class RepairingClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Repair the training labels, then fit `estimator` (by default, extra trees) on them.

    Only `fit` repairs, so cross-validation scores against labels that it has not touched. A frame
    goes to `estimator` as it is, text columns and all.

    After fitting, it has `estimator_`, `classes_`, `diagnosis_`, and for each row `labels_`
    (repaired), `suspicion_` and `dropped_`.

    Args:
        estimator: Any scikit-learn classifier. A clone of it is fitted.
        action: "relabel" the rows whose label is wrong, "drop" them, or only "suggest", which fits
            the labels as they came.
        protect: Classes whose rows are neither relabelled nor dropped, unless they are verified.
        random_state: The seed of the repair, and of the default estimator.
        n_jobs: Threads, as in scikit-learn: one by default, and -1 for every core.

    Example:
        >>> import polars as pl
        >>> from reedbed import labels
        >>> table = pl.read_csv("devices.csv")
        >>> features = table.drop("capture", "device")
        >>> model = labels.RepairingClassifier().fit(features, table["device"])
        >>> model.diagnosis_.routes[0].true
        'camera'
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        action: Action = "relabel",
        protect: Iterable[object] = (),
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.action = action
        self.protect = protect
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,  # noqa: N803
        y: Any,
        groups: ArrayLike | None = None,
        verified: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Repair `y`, and fit the estimator on the repaired labels.

        Args:
            X: Rows of features: an array or a frame.
            y: Their labels.
            groups: The capture or device of each row, as `group` in `repair`.
            verified: Each row's checked label, or None where nobody has checked it.
            **fit_params: For the estimator's own `fit`. Those with one entry a row, such as
                `sample_weight`, lose the rows that are dropped.

        Raises:
            ValueError: `y` is not one class for each row of `X`, `verified` is not one value for
                each, or a setting is wrong.
        """
        if is_table(verified):
            fix = "Give one label a row, with None for those that nobody has checked"
            raise InputError("row numbers in `verified` would not survive cross-validation", fix)
        validate_data(self, X, y, skip_check_array=True)
        labels = column_or_1d(
            check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True
        )
        check_classification_targets(labels)
        is_frame = hasattr(X, "columns")
        features = X if is_frame else check_array(X, ensure_all_finite=False)
        table = frames.to_polars(features).rename(
            lambda heading: f"feature {heading}" if heading in ("label", "group") else heading
        )
        seed = check_random_state(self.random_state).randint(2**31)
        jobs = None if (self.n_jobs or 1) < 0 else self.n_jobs or 1
        repaired = repair(
            table,
            label=labels,
            action=self.action,
            verified=verified,
            protect=self.protect,
            group=groups,
            seed=seed,
            jobs=jobs,
        )
        # A verified class may be new, and longer than the strings of `y`.
        self.labels_ = repaired.labels.astype(str if labels.dtype.kind == "U" else labels.dtype)
        self.suspicion_, self.dropped_ = repaired.suspicion, repaired.dropped
        self.diagnosis_ = repaired.diagnosis
        training = X, self.labels_
        if self.dropped_.any():
            kept = ~self.dropped_
            training = _rows(features, kept), self.labels_[kept]
            fit_params = {name: _rows(value, kept) for name, value in fit_params.items()}
        self.classes_ = np.unique(training[1])
        self.estimator_ = clone(self._inner()).fit(*training, **fit_params)
        return self

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        """The estimator's class for each row.

        Args:
            X: Rows of features.

        Raises:
            NotFittedError: `fit` has not been called.
        """
        return self._delegate("predict", X)

    @_inner_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[Any]:  # noqa: N803
        """The estimator's class probabilities, if it has them.

        Args:
            X: Rows of features.

        Raises:
            NotFittedError: `fit` has not been called.
        """
        return self._delegate("predict_proba", X)

    @_inner_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> NDArray[Any]:  # noqa: N803
        """The estimator's scores, if it has them.

        Args:
            X: Rows of features.

        Raises:
            NotFittedError: `fit` has not been called.
        """
        return self._delegate("decision_function", X)

    def _delegate(self, method: str, features: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return np.asarray(getattr(self.estimator_, method)(features))

    def _inner(self) -> Any:
        if self.estimator is not None:
            return self.estimator
        return ExtraTreesClassifier(random_state=self.random_state, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self._inner()).input_tags.allow_nan
        return tags
