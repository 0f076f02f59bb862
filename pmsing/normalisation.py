"""A new singer's own normalisation, found without labels and whatever the shares of the modes in their singing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d

from pmsing.data.batches import Example, PaddedBatches
from pmsing.labels import MODES
from pmsing.models import PhonationModel
from singlab.errors import InputError
from singlab.segments import to_frames
from singlab.training.batching import LengthBuckets

MODE_MEANS = "mode_means"  # in a model's provenance
SEARCH_SECONDS = 240  # of more audio than this, an even sample finds the offset
MOST_ROUNDS = 10
CAUTIOUS_ROUNDS = 2  # where a mode is missing, further rounds drift towards whichever is heard most, right or wrong
SETTLED = 0.01  # a change in the shares that ends a search
LEAST_SECONDS, LEAST_SHARE = 3, 0.12  # of each mode; the share is of an even one, so 4% of three modes
KNOWN = 0.05  # shares that come this near to an earlier search's would end where that did

# Effort is -1 for the model's own breathy singing, 0 for neutral and 1 for pressed.
EFFORTS = np.linspace(-2.5, 2.5, 11)
EFFORT_SECONDS = 0.4  # over which it is averaged
WHOLE_SPAN = 2.3  # singing whose effort spans this much holds both breathy and pressed
OFF_CENTRE = 0.6  # and has been heard a mode too high or low if the middle of that span is this far from 0


def mode_means(labelled: Iterable[tuple[np.ndarray, np.ndarray]], modes: int) -> tuple[np.ndarray, np.ndarray]:
    """From (features, classes) pairs: each mode's mean features, and its number of frames."""
    sums, counts = 0, np.zeros(modes)
    for features, classes in labelled:
        own = (np.arange(1, modes + 1)[:, None] == classes).astype(np.float32)
        sums, counts = sums + (own @ features).astype(float), counts + own.sum(axis=1)
    return sums / np.maximum(counts, 1)[:, None], counts


def even_sample(examples: Sequence[Example], seconds: float) -> Sequence[Example]:
    """About so many `seconds` at the most, from all over the examples."""
    count = int(len(examples) * seconds / sum(example.frames * example.hop for example in examples))
    return [examples[i] for i in np.unique(np.linspace(0, len(examples) - 1, max(count, 1)).round().astype(int))]


@dataclass(frozen=True)
class Hearing:
    """What a model makes of some singing once `offset` is subtracted from its features."""

    offset: np.ndarray
    probabilities: np.ndarray  # (frames, classes), of one example after another
    classes: np.ndarray  # of each frame after decoding

    @property
    def sung(self) -> np.ndarray:
        return self.classes > 0

    @property
    def frames(self) -> np.ndarray:
        """Of each mode."""
        return np.bincount(self.classes, minlength=self.probabilities.shape[1])[1:]

    @property
    def shares(self) -> np.ndarray:
        return self.frames / max(self.frames.sum(), 1)

    @property
    def confidence(self) -> float:
        """The mean probability of the decoded mode."""
        return float(self.probabilities[self.sung, self.classes[self.sung]].sum() / max(self.sung.sum(), 1))


@torch.no_grad()
def hear(model: PhonationModel, examples: Sequence[Example], offset: np.ndarray | None = None) -> Hearing:
    offset = np.zeros(model.frontend.size) if offset is None else offset
    shift = torch.from_numpy(offset).to(model.frontend.mean)
    batches, rows = PaddedBatches(examples, model.frontend.size, model.stride), {}
    for chosen in LengthBuckets([example.frames for example in examples], 16):
        batch = batches.__getitems__(chosen)
        features = batch.features.to(shift.device)
        features = torch.where(model.frontend.silent(features)[..., None], features, features - shift)
        for i, row in zip(chosen, model.eval()(features, batch.lengths).cpu().numpy(), strict=True):
            rows[i] = row[: examples[i].frames]
    classes = [
        to_frames(model.segments(rows[i], example.utterance.duration), model.labels, example.frames, example.hop)
        for i, example in enumerate(examples)
    ]
    return Hearing(offset, np.concatenate([rows[i] for i in range(len(examples))]), np.concatenate(classes))


def holds_every_mode(frames: np.ndarray, hop: float) -> bool:
    """Whether there are enough `frames` of each mode to learn from."""
    return bool(frames.min() >= max(LEAST_SECONDS / hop, LEAST_SHARE * frames.mean()))


def learnt_means(model: PhonationModel) -> np.ndarray:
    """(modes, features): the mean of each mode in the singing that the model knows."""
    if not model.provenance.get(MODE_MEANS):
        raise InputError("the model cannot be adapted, as it was not trained on every one of its classes")
    return np.array(model.provenance[MODE_MEANS])


def _of_the_voice(model: PhonationModel, difference: np.ndarray) -> np.ndarray:
    """Less the features that follow the phrasing, which are left as they are."""
    offset, own = np.zeros(len(difference)), getattr(model.frontend, "of_the_voice", slice(None))
    offset[own] = difference[own]
    return offset


def _sung_mean(examples: Sequence[Example], heard: Hearing) -> np.ndarray:
    sung = np.split(heard.sung, np.cumsum([example.frames for example in examples])[:-1])
    return mode_means(zip((example.features() for example in examples), sung, strict=True), 1)[0][0]


def mean_offset(model: PhonationModel, examples: Sequence[Example]) -> np.ndarray:
    """Plain mean subtraction, which takes it that all modes are sung equally often."""
    return _of_the_voice(model, _sung_mean(examples, hear(model, examples)) - learnt_means(model).mean(axis=0))


def find_offset(model: PhonationModel, examples: Sequence[Example]) -> np.ndarray:
    """What to subtract from a singer's features so that their modes fall on those that the model knows.

    A voice and a habit both move the mean features: a lax voice looks like one that sings more breathy notes. So
    this guesses the modes' shares, subtracts what they do not explain, listens, and guesses again until the shares
    hold. The first guess is what the model hears. Others are tried only if every mode is sung, for nothing else could
    tell which is which. It keeps what the model is surest of, which may be half of the offset or none.
    """
    means, examples = learnt_means(model), even_sample(examples, SEARCH_SECONDS)
    if not (as_it_is := hear(model, examples)).sung.any():
        return as_it_is.offset
    mean = _sung_mean(examples, as_it_is)

    def settled(shares: np.ndarray, known: Sequence[Hearing] = (), rounds: int = MOST_ROUNDS) -> Hearing:
        for _ in range(rounds):
            heard = hear(model, examples, _of_the_voice(model, mean - shares @ means))
            change, shares = np.abs(heard.shares - shares).max(), heard.shares
            if change < SETTLED or any(np.abs(other.shares - shares).max() < KNOWN for other in known):
                break
        return heard

    def surest_part(heard: Hearing) -> np.ndarray:
        return max(heard, hear(model, examples, heard.offset / 2), as_it_is, key=lambda one: one.confidence).offset

    found = [settled(as_it_is.shares)]
    if not spans_the_modes(model, examples, found[0]):
        return surest_part(settled(as_it_is.shares, rounds=CAUTIOUS_ROUNDS))
    for mostly_one in 0.85 * np.eye(len(means)) + 0.15 / len(means):
        if holds_every_mode((heard := settled(mostly_one, found)).frames, model.frontend.hop):
            found.append(heard)
    best = max(found, key=lambda heard: heard.confidence)
    if model.modes == MODES:  # the commonest mode may still pass for neutral, with all the others to one side of it
        low, high = effort_range(model, examples, best)
        if high - low > WHOLE_SPAN and abs(middle := (low + high) / 2) > OFF_CENTRE:
            return best.offset + middle * _towards_pressed(model)
    return surest_part(best)


def _towards_pressed(model: PhonationModel) -> np.ndarray:
    """The change in the features for one unit of effort."""
    breathy, _, pressed = learnt_means(model)
    return _of_the_voice(model, (pressed - breathy) / 2)


def effort_range(model: PhonationModel, examples: Sequence[Example], heard: Hearing) -> tuple[float, float]:
    """The least and the most effort in some singing, but for the 3% at either end.

    A frame's effort is how far its features must be moved towards breathy before the model changes its mind.
    """
    if not heard.sung.any():
        return 0, 0
    effort = np.zeros(heard.sung.sum())
    for moved in EFFORTS:
        modes = hear(model, examples, heard.offset + moved * _towards_pressed(model)).probabilities[heard.sung, 1:]
        effort += (modes[:, -1] - modes[:, 0]) / (modes.sum(axis=1) + 1e-6) * (EFFORTS[1] - EFFORTS[0]) / 2
    low, high = np.percentile(uniform_filter1d(effort, round(EFFORT_SECONDS / model.frontend.hop) | 1), [3, 97])
    return low, high


def spans_the_modes(model: PhonationModel, examples: Sequence[Example], heard: Hearing) -> bool:
    """False for singing that is too uniform to run from breathy to pressed, even if some of it is misheard as each."""
    if model.modes != MODES:  # other labels lie in no order
        return True
    low, high = effort_range(model, examples, heard)
    return high - low > WHOLE_SPAN


def moved_means(means: list[list[float]], offset: np.ndarray) -> list[list[float]]:
    return (np.array(means) + offset).round(4).tolist()


def take_offset(model: PhonationModel, offset: np.ndarray) -> None:
    """Makes the offset a part of the model's normalisation."""
    model.frontend.mean += torch.from_numpy(offset).to(model.frontend.mean)
    model.provenance = model.provenance | {MODE_MEANS: moved_means(model.provenance[MODE_MEANS], offset)}
