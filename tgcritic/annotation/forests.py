"""One round of automatic annotation (section 2.3): two forests label the songs, and the surest are selected."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from tgcritic.assessment import CLASSES, Assessment

AWESOME, MEDIOCRE, INFERIOR = range(len(CLASSES))


def curve_statistics(assessment: Assessment) -> list[float]:
    """An evaluation curve of any length as a forest's input."""
    scores = np.array([point.score for point in assessment.curve])
    spread = np.percentile(scores, [0, 25, 50, 75, 100])
    return np.round([scores.mean(), scores.std(), *spread, *assessment.probabilities.values()], 5).tolist()


def forest_votes(inputs: np.ndarray, classes: np.ndarray, songs: np.ndarray, trees: int, seed: int) -> np.ndarray:
    """(2, songs): the probabilities of Awesome and of Inferior, each from a binary forest fitted to `inputs`."""
    forest = RandomForestClassifier(trees, min_samples_leaf=2, class_weight="balanced", random_state=seed)
    return np.stack([forest.fit(inputs, classes == own).predict_proba(songs)[:, 1] for own in (AWESOME, INFERIOR)])


def decide(awesome: np.ndarray, inferior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Classes and confidences. A song for which both forests fire is Mediocre, and less sure than any other."""
    classes = np.where((awesome > 0.5) == (inferior > 0.5), MEDIOCRE, np.where(awesome > 0.5, AWESOME, INFERIOR))
    higher = np.maximum(awesome, inferior)
    return classes, np.where(classes == MEDIOCRE, 1 - higher, higher)


def select(classes: np.ndarray, confidences: np.ndarray, share: float) -> np.ndarray:
    """True for the surest songs: about `share` of all, and equally many of each class that occurs."""
    ranked = np.argsort(-confidences, kind="stable")
    by_class = [ranked[classes[ranked] == index] for index in np.unique(classes)]
    count = min(max(round(share * len(classes) / len(CLASSES)), 1), *map(len, by_class))
    return np.isin(np.arange(len(classes)), [own[:count] for own in by_class])
