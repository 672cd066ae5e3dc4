"""TransferClassifier: its gains, its probabilities, and its place in scikit-learn."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from dstheory_transfer import TransferClassifier


@pytest.mark.filterwarnings("ignore:sample_domain was not given")
@parametrize_with_checks([TransferClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
