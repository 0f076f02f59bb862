"""The check that a recording is solo singing, and not a tone, instruments, accompanied singing or speech."""

import logging
from collections.abc import Sequence

import numpy as np

from singlab.analysis.cues import FRAME_SECONDS, LONG_LAG, PITCHED, Cues, cues_of
from singlab.analysis.neighbours import around, span, widened
from singlab.errors import NotSoloSinging, some
from singlab.io.audio import Audio
from singlab.segments import Segment, best_path, runs

logger = logging.getLogger(__name__)

TONE, INSTRUMENTS, ACCOMPANIED, SPEECH = "a tone", "instruments", "accompanied singing", "speech"
NOISE = "background"  # silence, noise, or a faint hum in the rests. It is no reason to refuse a recording.
SEPARATE = "the voice first, such as with `demucs --two-stems=vocals FILE`. "
ADVICE = {ACCOMPANIED: f"Separate {SEPARATE}", INSTRUMENTS: f"If someone sings along, separate {SEPARATE}"}

CELL = 10  # frames that are judged as one
LOUD_DB, LOUD_FRAMES = 20, 201  # only frames this near to the loudest of their neighbours are evidence
SILENT_DB = -130
FLOOR_DB, FLOOR_FRAMES = 2, 401  # a frame this near to the softest of its neighbours holds the room alone
# What a stretch must gain for each of its ends, in seconds of clear evidence: within the recording, and at its edge.
COSTS = {TONE: (0.5, 0.3), INSTRUMENTS: (2.0, 0.3), SPEECH: (4.0, 0.0)}
MUSIC = 0.075  # the level of the music cue that lies between solo singing's and a mix's
HELD, GLIDE = 0.13, 8  # between speech and singing: the share of held pitch, and its speed in semitones a second
SPEECH_FRAMES = 100  # a shorter recording cannot be told for speech
LEAST_SOLO_SECONDS = 0.4


def _tone_evidence(cues: Cues) -> np.ndarray:
    """4 where pitch or level is as constant as only a machine keeps it, 1 where a voice seldom does, and else -1."""
    cents = np.where(cues.strength > PITCHED, 100 * span(cues.midi, 7), np.inf)
    cents, flat = around(cents, 7).min(axis=1), widened(span(cues.level, 21) < 0.04, 21)
    least = np.where(cues.strength > 0.8, 0.85, 0.7)  # noise lowers a tone's pitch strength and its share alike
    drone_db = np.where(around(cues.droning - least, 21).mean(axis=1) > 0, around(cues.level, 21).min(axis=1), -np.inf)
    # The cue misses a tone's first and last half second. What is louder there is singing over a hum.
    droning = cues.level < around(drone_db, 2 * LONG_LAG + 11).max(axis=1) + 4
    return np.select([(cents < 1.2) | flat, (cents < 2) | droning], [4, 1], -1)


def _music_evidence(cues: Cues) -> np.ndarray:
    """Constant partials beside the pitch, or where there is no one pitch."""
    chord = cues.chord * np.clip((0.7 - cues.strength) / 0.3, 0, 1)
    return np.minimum((cues.others + 1.2 * chord) / MUSIC, 8) - 1


def _speech_evidence(midi: np.ndarray, pitched: np.ndarray) -> np.ndarray:
    """A singer holds the pitch, once any vibrato is averaged out, and a speaker glides."""
    line = around(np.median(around(midi, 3), axis=1), 9).mean(axis=1)
    held = around(pitched, 11).all(axis=1) & (span(line, 7) < 0.5)
    speed = np.minimum(span(line, 3) / (2 * FRAME_SECONDS), 15)
    return pitched * (1 - (held - 0.02 * (speed - GLIDE)) / HELD)


def _at_the_floor(level: np.ndarray) -> np.ndarray:
    """The frames of a rest, where a hum would otherwise pass for faint singing."""
    steady = around(level, 5).max(axis=1)
    floor = around(steady, FLOOR_FRAMES).min(axis=1)
    return widened(steady < floor + FLOOR_DB, 5)


def _closer_look(kind: str, midi: np.ndarray, pitched: np.ndarray, droning: np.ndarray, sounding: np.ndarray) -> str:
    """Music that never changes is a tone, tones that make a tune are an instrument, and a wavering pitch is a voice."""
    movement = span(midi, 7)
    if kind == TONE:
        notes = midi[pitched & (movement < 0.1)]
        return INSTRUMENTS if len(notes) and np.ptp(np.percentile(notes, [20, 80])) > 1 else TONE
    if droning.mean() > 0.4:
        return TONE
    wavering = pitched & (movement > 0.15) & (movement < 4)
    return ACCOMPANIED if wavering.sum() > 0.12 * sounding.sum() else INSTRUMENTS


def find_stretches(cues: Cues, speech: bool = True) -> tuple[list[Segment], np.ndarray]:
    """What is not solo singing, in order of time; and which of the other frames hold a voice."""
    sounding = (cues.level > around(cues.level, LOUD_FRAMES).max(axis=1) - LOUD_DB) & (cues.level > SILENT_DB)
    pitched, midi = sounding & (cues.strength > PITCHED), np.unwrap(cues.midi, period=12)  # less errors of an octave
    evidence = {TONE: _tone_evidence(cues), INSTRUMENTS: _music_evidence(cues)}
    evidence |= {SPEECH: _speech_evidence(midi, pitched)} if speech and len(midi) >= SPEECH_FRAMES else {}
    kinds, cells = ["", *evidence], np.arange(0, len(sounding), CELL)
    by_frame = np.column_stack([np.full(len(sounding), 0.002), *(sounding * values for values in evidence.values())])
    scores = np.add.reduceat(by_frame, cells) * FRAME_SECONDS
    ends, edges = np.array([(0, 0), *(COSTS[kind] for kind in evidence)]).T
    scores[0] -= edges
    scores[-1] -= edges
    states = np.repeat(best_path(scores, np.maximum.outer(ends, ends) * (1 - np.eye(len(ends)))), CELL)[: len(sounding)]

    lasting = around(pitched, 3).all(axis=1) & (span(midi, 3) < 2)  # noise has a pitch in a lone frame now and then
    background = ~widened(lasting, 101) | (~sounding & _at_the_floor(cues.level))
    stretches = []
    for first, last, state in runs(np.where((states == 0) & background, -1, states)):
        kind, own = NOISE if state < 0 else kinds[state], slice(first, last)
        if kind in (TONE, INSTRUMENTS):
            kind = _closer_look(kind, midi[own], lasting[own], cues.droning[own], sounding[own])
        if kind:
            stretches.append(Segment(round(first * FRAME_SECONDS, 2), round(last * FRAME_SECONDS, 2), kind))
    return stretches, lasting & (states == 0)


def _seconds(stretches: Sequence[Segment], kind: str) -> float:
    return sum(stretch.duration for stretch in stretches if stretch.label == kind)


def check_solo(audio: Audio, *, allow_speech: bool = False) -> list[Segment]:
    """The stretches that are not solo singing, each labelled with what it is.

    Raises `NotSoloSinging` if they leave next to no voice, or if most of the singing is accompanied.
    """
    stretches, voice = find_stretches(cues_of(audio), speech=not allow_speech)
    if not (other := [stretch for stretch in stretches if stretch.label != NOISE]):
        return stretches
    solo_seconds, accompanied = voice.sum() * FRAME_SECONDS, _seconds(other, ACCOMPANIED)
    if solo_seconds < max(LEAST_SOLO_SECONDS, accompanied / 4):
        # The instruments between a song's verses must not outvote its singing.
        seconds = {kind: _seconds(other, kind) for kind in (TONE, INSTRUMENTS, SPEECH)}
        seconds[ACCOMPANIED] = 4 * accompanied
        kind = max(seconds, key=seconds.__getitem__)
        advice = ADVICE.get(kind, "") + "To go on regardless, pass --force (in Python, force=True)."
        raise NotSoloSinging(f"{audio.name}: holds {kind}, not solo singing. {advice}", kind)
    places = (f"{stretch.label} from {stretch.onset:.1f} to {stretch.offset:.1f} s" for stretch in other)
    logger.warning("%s: taken as rest: %s", audio.name, some(places))
    return stretches
