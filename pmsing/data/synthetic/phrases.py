"""What the synthetic singers sing: phrases with PMSing's event statistics, as control curves."""

from dataclasses import dataclass

import numpy as np

from pmsing.labels import FLOW, MODES
from singlab.segments import Segment
from singlab.voice import FRAME_RATE, Controls, Room, Voice
from singlab.voice.curves import rest_noises, smooth, wander
from singlab.voice.tract import SONORANTS, VOWELS

MAJOR_SCALE = np.array([-7, -5, -3, -1, 0, 2, 4, 5, 7])  # semitones around a song's key note
LEGATO = 0.45  # the share of neighbouring events with no rest between them
MAX_FRAMES = 14 * FRAME_RATE
# An event's effort is -1 (breathy), 0 (neutral) or 1 (pressed), give or take these deviations.
EFFORT_BETWEEN_EVENTS, EFFORT_WITHIN_EVENT = 0.12, 0.09
# Flow has a wide pulse, with a strong fundamental, and yet closes the folds: it has the little noise of more effort.
EFFORT, CLOSURE = (-1, 0, 1, -0.7), (0, 0, 0, 1.7)


@dataclass(frozen=True)
class Singer:
    events: float  # mean per utterance
    event_seconds: float  # mean
    pitch: float  # the middle of the range, as a MIDI note
    rd: tuple[float, float, float]  # breathy, neutral, pressed
    hnr_db: tuple[float, float, float]
    vibrato: tuple[float, float]  # Hz, and semitones either way
    level_db: float
    voice: Voice
    room: Room
    shares: tuple[float, ...] | None = None  # of the events in each mode; None is even


def _rest(rng: np.random.Generator) -> int:
    """The frames of a consonant, or now and then of a breath."""
    return int(rng.integers(8, 20) if rng.random() < 0.75 else rng.integers(25, 50))


def _events(singer: Singer, modes: int, rng: np.random.Generator) -> tuple[list[tuple[int, int, int]], int]:
    """(first frame, end frame, mode) of each event, and the utterance's frames."""
    events: list[tuple[int, int, int]] = []
    end = int(rng.integers(12, 45))
    tail = int(rng.integers(15, 45))
    for _ in range(1 + min(rng.negative_binomial(9, 9 / (8 + singer.events)), 13)):
        seconds = np.clip(singer.event_seconds * rng.lognormal(-(0.7**2) / 2, 0.7), 0.06, 6.9)
        start, mode = end, int(rng.integers(modes))
        if singer.shares is not None:
            mode = int(rng.choice(modes, p=singer.shares))
            if events and (mode == events[-1][2] or rng.random() >= LEGATO):
                start += _rest(rng)
        elif events and rng.random() < LEGATO:
            mode = (events[-1][2] + int(rng.integers(1, modes))) % modes
        elif events:
            start += _rest(rng)
        if start + round(seconds * FRAME_RATE) + tail > MAX_FRAMES:
            break
        end = start + round(seconds * FRAME_RATE)
        events.append((start, end, mode))
    return events, max(end + tail, FRAME_RATE)


def _notes(start: int, end: int, rng: np.random.Generator) -> list[int]:
    """The frames at which an event's notes begin."""
    starts = [start]
    while (following := starts[-1] + int(rng.integers(22, 90))) < end - 15:
        starts.append(following)
    return starts


def phrase(
    singer: Singer, key: float, gain_db: float, rng: np.random.Generator, flow: bool = False
) -> tuple[Controls, list[Segment]]:
    """One utterance. Only the voice source depends on the mode: pitch, vowel, level and length do not."""
    modes = (*MODES, FLOW) if flow else MODES
    events, frames = _events(singer, len(modes), rng)
    effort, closure, pitch, level_db, gate, held = np.zeros((6, frames))
    formants = np.zeros((frames, 4))
    noises = []
    vowels, sonorants = np.array(list(VOWELS.values())), np.array(list(SONORANTS.values()))
    degree, vowel = int(rng.integers(len(MAJOR_SCALE))), rng.choice(vowels)
    last_end = 0
    for start, end, mode in events:
        legato = start == last_end
        begin = (last_end + start) // 2 if last_end else 0  # the voice is set up during the rest
        closure[begin:] = CLOSURE[mode]
        effort[begin:] = EFFORT[mode] + EFFORT_BETWEEN_EVENTS * rng.standard_normal()
        event_db = singer.level_db + gain_db + 2.5 * rng.standard_normal()
        gate[start:end] = 1
        if not legato:
            noises += rest_noises(last_end, start, 10 ** (event_db / 20), rng)
        for note in _notes(start, end, rng):
            at = begin if note == start else note
            level_db[at:] = event_db + 1.5 * rng.standard_normal()
            if legato and note == start and rng.random() < 0.3:
                continue  # the mode changes in the middle of a held note
            degree = int(np.clip(degree + rng.choice([-2, -1, -1, 0, 1, 1, 2]), 0, len(MAJOR_SCALE) - 1))
            vowel = rng.choice(vowels) if rng.random() < 0.75 else vowel
            pitch[at:] = key + MAJOR_SCALE[degree] + 0.12 * rng.standard_normal()
            formants[at:] = vowel * np.exp(0.04 * rng.standard_normal(4))
            held[note:] = np.arange(frames - note)
            if (legato or note > start) and rng.random() < 0.35:  # a voiced consonant joins the notes
                formants[note - 3 : note + 3] = rng.choice(sonorants)
                level_db[note - 3 : note + 3] -= rng.uniform(3, 9)
        last_end = end

    effort = smooth(effort, 2.5) + EFFORT_WITHIN_EVENT * wander(frames, 12, rng)
    rate, depth = singer.vibrato
    turns = np.cumsum(rate * (1 + 0.05 * wander(frames, 30, rng))) / FRAME_RATE
    vibrato = depth * smooth(np.clip(held / 25 - 0.6, 0, 1), 3) * np.sin(2 * np.pi * turns)
    pitch = smooth(pitch, 2.5) + vibrato + 0.08 * wander(frames, 8, rng)
    level_db = smooth(level_db, 2) + 1.2 * wander(frames, 15, rng) + 1.5 * vibrato

    def by_effort(breathy: float, neutral: float, pressed: float, *, more: np.ndarray | float = 0) -> np.ndarray:
        return neutral + (effort + more) * np.where(effort + more < 0, neutral - breathy, pressed - neutral)

    controls = Controls(
        f0=440 * 2 ** ((pitch - 69) / 12),
        level=10 ** (level_db / 20) * smooth(gate, 1.3),
        rd=np.exp(by_effort(*np.log(singer.rd))),
        hnr_db=by_effort(*singer.hnr_db, more=smooth(closure, 2.5)) + 1.5 * wander(frames, 20, rng),
        jitter=np.exp(by_effort(*np.log([0.004, 0.0015, 0.002]), more=smooth(closure, 2.5))),
        formants=smooth(formants, 2),
        noises=noises,
    )
    return controls, [Segment(a / FRAME_RATE, b / FRAME_RATE, modes[mode]) for a, b, mode in events]
