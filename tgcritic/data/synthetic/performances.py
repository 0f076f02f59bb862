"""Synthetic singers of differing skill, and what they make of a melody, as control curves."""

from dataclasses import dataclass

import numpy as np

from singlab.voice import FRAME_RATE, Controls, Room, Voice
from singlab.voice.curves import rest_noises, smooth, wander
from singlab.voice.tract import VOWELS

SCALE = np.array([-5, -3, -1, 0, 2, 4, 5, 7])  # semitones around the key note
SKILLS = {"A": (0.75, 1.0), "M": (0.375, 0.625), "I": (0.0, 0.25)}
UNEVENNESS = 0.12  # the deviation of each of a singer's four abilities from their overall skill


@dataclass(frozen=True)
class Performer:
    """Abilities run from 0 (poor) to 1. Pitch range, tract and room owe nothing to them."""

    gender: str
    skill: float
    intonation: float
    steadiness: float
    rhythm: float
    tone: float
    pitch: float  # the middle of the range, as a MIDI note
    tract_length: float

    @classmethod
    def draw(cls, label: str, gender: str, rng: np.random.Generator) -> "Performer":
        skill = rng.uniform(*SKILLS[label])
        intonation, steadiness, rhythm, tone = np.clip(skill + UNEVENNESS * rng.standard_normal(4), 0, 1).tolist()
        pitch, length = (rng.uniform(50, 58), 1.0) if gender == "male" else (rng.uniform(61, 69), 0.86)
        return cls(gender, skill, intonation, steadiness, rhythm, tone, pitch, length * rng.uniform(0.94, 1.06))

    @property
    def voice(self) -> Voice:
        return Voice(self.tract_length, ring_db=2 + 9 * self.tone)


def draw_room(rng: np.random.Generator) -> Room:
    return Room(rng.uniform(0.15, 0.4), rng.uniform(10, 20), tuple(rng.normal(0, 2, 6)), rng.uniform(-72, -58))


def perform(singer: Performer, frames: int, rng: np.random.Generator, vibrato_hz: float | None = None) -> Controls:
    """A new melody in a new key and tempo. The vibrato has a usual rate, unless one is given."""

    def between(poor: float, good: float, ability: float) -> float:
        return poor + (good - poor) * ability

    pitch, level_db, gate, held = np.zeros((4, frames))
    formants, vowels = np.zeros((frames, 4)), np.array(list(VOWELS.values()))
    beat, key, gain_db = rng.uniform(45, 70), round(singer.pitch + rng.uniform(-2, 2)), rng.uniform(-32, -20)
    noises, degree, grid, sung, last_end = [], 3, rng.uniform(20, 50), 0, 0
    while (start := max(int(grid + rng.normal(0, between(9, 0.7, singer.rhythm))), last_end + 1)) < frames - 40:
        grid += beat * rng.choice([0.5, 1, 1, 2])
        sung += 1
        breathes = sung % 8 == 0
        begin = start if last_end else 0
        degree = int(np.clip(degree + rng.choice([-2, -1, -1, 0, 1, 1, 2]), 0, len(SCALE) - 1))
        pitch[begin:] = key + SCALE[degree] + rng.normal(0, between(0.6, 0.04, singer.intonation))
        pitch[start : start + 12] -= rng.uniform(0, between(1.6, 0.1, singer.intonation))  # scoops up to the note
        level_db[begin:] = gain_db + rng.normal(0, between(3.5, 1, singer.steadiness))
        formants[begin:], held[start:] = rng.choice(vowels), np.arange(frames - start)
        if last_end and not gate[start - 1]:
            noises += rest_noises(last_end, start, 10 ** (gain_db / 20), rng)
        end = min(max(int(grid) - (9 if breathes or rng.random() < 0.4 else -30), start + 10), frames - 15)
        gate[start:] = np.arange(start, frames) < end
        last_end = min(end, max(int(grid) - 9, start + 10))
        grid += beat * breathes

    turns = (vibrato_hz or rng.uniform(5.2, 6.2)) * np.arange(frames) / FRAME_RATE
    vibrato = between(0.03, 0.4, singer.steadiness) * smooth(np.clip(held / 20 - 0.8, 0, 1), 3)
    pitch = smooth(pitch, 2.5) + vibrato * np.sin(2 * np.pi * turns)
    pitch += between(0.4, 0.03, singer.steadiness) * wander(frames, 7, rng)
    pitch += between(0.5, 0.02, singer.intonation) * wander(frames, 150, rng)
    level_db = smooth(level_db, 2) + between(2.5, 0.5, singer.steadiness) * wander(frames, 8, rng)
    return Controls(
        f0=440 * 2 ** ((pitch - 69) / 12),
        level=10 ** (level_db / 20) * smooth(gate, 1.3),
        rd=between(1.8, 0.9, singer.tone) * np.exp(0.1 * wander(frames, 30, rng)),
        hnr_db=between(14, 28, singer.tone) + 1.5 * wander(frames, 20, rng),
        jitter=np.full(frames, between(0.007, 0.0015, singer.steadiness)),
        formants=smooth(formants, 2),
        noises=noises,
    )
