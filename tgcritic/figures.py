"""The TG-Critic paper's figures, which tables name under `figures` and `describe`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from singlab.errors import InputError
from singlab.io.text_table import fraction
from singlab.tables.collect import Collected
from singlab.tables.figures import Description, Plot, draw_confusion
from singlab.tables.spec import TableSpec
from singlab.training.settings import Settings
from singlab.training.splits import SPLITS
from tgcritic.assessment import CLASSES, NAMES

COLOURS = ("#009e73", "#56b4e9", "#d55e00")
MAPPED_SONGS, NEIGHBOURS = 1800, 5


def confusion_matrices(spec: TableSpec, collected: Collected) -> Plot:
    """A panel per model and test set, with the songs counted over all seeds."""
    models, sets = spec.shown, [None, *spec.given_sets]
    figure = Figure(figsize=(2.3 * len(models) + 0.5, 2.5 * len(sets) + 0.5), layout="constrained")
    data: list[list[object]] = [["model", "test_set", "true", "predicted", "songs"]]
    for test_set, panels in zip(sets, figure.subplots(len(sets), len(models), squeeze=False), strict=True):
        for row, axes in zip(models, panels, strict=True):
            if not (results := collected.results[row.on(test_set)]):
                axes.set_axis_off()
                continue
            counts, corpus = np.sum([own["test"]["confusion"] for own in results], axis=0), results[0]["corpus"]
            draw_confusion(axes, counts, CLASSES, f"{row.name}\n{corpus}")
            data += [[row.name, corpus, CLASSES[i], CLASSES[j], int(n)] for (i, j), n in np.ndenumerate(counts)]
    return Plot("confusion", figure, data)


def accuracy_by_round(spec: TableSpec, collected: Collected) -> Plot:
    """Figure 4, and beside it how right the labels were, where that is known."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    titles = {"accuracy": "The critic on the test set", "label_accuracy": "Training labels against ratings.csv"}
    data: list[list[object]] = [["row", "measure", "round", "mean"]]
    for (key, title), axes in zip(titles.items(), figure.subplots(1, 2), strict=True):
        for row in spec.shown:
            seeds = [[one[key] for one in own["rounds"].values()] for own in collected.results[row.name]]
            if seeds and None not in seeds[0]:
                means = dict(enumerate(np.mean(seeds, axis=0).round(6).tolist(), 1))
                axes.plot(list(means), list(means.values()), "o-", label=row.name.replace("$", r"\$"))
                axes.set(title=title, xlabel="round", ylabel="accuracy", xticks=list(means))
                axes.legend()
                data += [[row.name, key, number, mean] for number, mean in means.items()]
        axes.set_visible(bool(axes.lines))
    return Plot("rounds", figure, data)


def _like_neighbours(vectors: np.ndarray, songs: list[Any]) -> float | None:
    """The share of each song's nearest songs by other singers that have its class."""
    from scipy.spatial.distance import cdist

    singers, labels = np.array([s.singer or s.id for s in songs]), np.array([s.label for s in songs])
    other = singers[:, None] != singers
    if other.sum(axis=1).min() < NEIGHBOURS:
        return None
    nearest = np.where(other, cdist(vectors, vectors), np.inf).argsort(axis=1)[:, :NEIGHBOURS]
    return float((labels[nearest] == labels[:, None]).mean())


def timbre_map(settings: Settings) -> Description:
    """Figure 2: a t-SNE of the timbre vectors of songs drawn at random, for each gender."""
    from sklearn.manifold import TSNE

    recipe, rng = settings.recipe(settings), np.random.default_rng(settings.keys.seed)
    if recipe.model.frontend.encoder is None:
        raise InputError(f"{settings.path}: this model has no timbre vectors to draw")
    songs = recipe.dataset.part(*SPLITS)
    examples = recipe.examples_of([songs[i] for i in sorted(rng.permutation(len(songs))[:MAPPED_SONGS])])
    groups: dict[str, list[Any]] = {}
    for example in examples:
        groups.setdefault(example.song.gender if example.song.gender in ("male", "female") else "", []).append(example)
    if not (groups := {gender: own for gender, own in sorted(groups.items()) if len(own) > 3}):
        raise InputError(f"{recipe.corpus}: too few songs to draw")

    figure = Figure(figsize=(4.5 * len(groups) + 0.5, 4.6), layout="constrained")
    rows = [["Singers", "Songs", "Neighbours of the same class", "By chance"]]
    data: list[list[object]] = [["path", "gender", "label", "x", "y"]]
    for (gender, own), axes in zip(groups.items(), figure.subplots(1, len(groups), squeeze=False)[0], strict=True):
        vectors, labels = np.stack([e.song_vector for e in own]), np.array([e.label for e in own])
        points = TSNE(perplexity=min(30, len(own) / 4), random_state=settings.keys.seed).fit_transform(vectors)
        for index, (name, colour, marker) in enumerate(zip(NAMES, COLOURS, "os^", strict=True)):
            axes.scatter(*points[labels == index].T, s=14, color=colour, marker=marker, label=name)
        axes.set(title=(title := f"{gender} singers" if gender else "gender unknown"), xticks=[], yticks=[])
        axes.legend()
        alike, chance = _like_neighbours(vectors, [e.song for e in own]), ((np.bincount(labels) / len(own)) ** 2).sum()
        rows.append([title, str(len(own)), fraction(alike), fraction(chance)])
        data += [[e.song.id, gender, e.song.label, *xy] for e, xy in zip(own, points.tolist(), strict=True)]
    return Description(f"{recipe.corpus} (timbre encoder: {recipe.encoder_name})", rows, [Plot("tsne", figure, data)])
