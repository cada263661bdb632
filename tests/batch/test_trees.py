import numpy as np
import pytest
from sklearn import ensemble

from batch.trees import export_boosting, export_forest
from tunneling.trees import Trees


@pytest.fixture(scope="module")
def sample():
    random = np.random.default_rng(0)
    # Large rounded values fall on thresholds, where single precision matters.
    features = np.round(random.normal(2e4, 1, (900, 4)), 2)
    target = np.sin(features[:, 0]) + features[:, 1] - 2e4
    features[random.random(features.shape) < 0.05] = np.nan
    return features, target, np.digitize(target, [-1, 0.5])


@pytest.mark.parametrize(
    ("name", "export", "method"),
    [
        ("ExtraTreesClassifier", export_forest, "predict_proba"),
        ("RandomForestClassifier", export_forest, "predict_proba"),
        ("RandomForestRegressor", export_forest, "predict"),
        ("HistGradientBoostingRegressor", export_boosting, "predict"),
        ("HistGradientBoostingClassifier", export_boosting, "decision_function"),
    ],
)
def test_exported_trees_equal_the_library(sample, name, export, method):
    features, target, classes = sample
    size = {"max_iter": 10} if "Boosting" in name else {"n_estimators": 10}
    fitted = getattr(ensemble, name)(random_state=0, **size)
    fitted.fit(features[:300], (classes if "Classifier" in name else target)[:300])
    trees = Trees.from_arrays(export(fitted).to_arrays("a"), "a")

    outputs = trees.predict(features)

    np.testing.assert_allclose(outputs.squeeze(), getattr(fitted, method)(features), atol=1e-12)
    assert np.array_equal(outputs[400:401], trees.predict(features[400:401]))
