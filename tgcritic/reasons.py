"""The measurements that stand beside a score. They describe the singing, and are not the critic's reasoning."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Aspect:
    """One measure of a song or a passage.

    Attributes
    ----------
    value
        In `unit`; None where there is nothing to measure, as with singing that has no vibrato.
    percentile
        The share of the critic's training set, from 0 to 100, that is no better in this respect. None if the model
        folder holds no measures of its training set.
    """

    value: float | None
    unit: str
    percentile: float | None


@dataclass(frozen=True)
class Passage:
    """A few notes, from `start` to `end` in seconds, and the aspect in which they are weakest."""

    start: float
    end: float
    aspect: str
    value: float
    unit: str
    percentile: float | None  # among the training set's passages


@dataclass(frozen=True)
class Reasons:
    """What was measured in a recording.

    Attributes
    ----------
    intonation
        The notes' mean distance in cents from the scale, in the singer's own key and tuning. Lower is better.
    steadiness
        How far in cents a held note's pitch moves in 0.2 s, apart from any vibrato. Lower is better.
    vibrato
        Its rate in Hz. All rates from 5 to 7 Hz rank highest, and to have none is no fault.
    tone
        The harmonics-to-noise ratio in dB. Higher is clearer, and lower is breathier or rougher.
    weakest
        The name of the aspect with the lowest percentile.
    passages
        The three weakest, the worst first; or all that a short recording has.

    Examples
    --------
    >>> reasons = tgcritic.Critic.load("RUN/model")("song.m4a").reasons
    >>> reasons.intonation.unit
    'cents'
    >>> to_practise = [(passage.start, passage.end, passage.aspect) for passage in reasons.passages]
    """

    intonation: Aspect
    steadiness: Aspect
    vibrato: Aspect
    tone: Aspect
    weakest: str | None
    passages: Sequence[Passage]
