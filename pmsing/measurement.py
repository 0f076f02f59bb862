"""One recording's voice measures, as tables per frame, per note and for the whole."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pmsing.detection import Detection
from singlab.analysis.contours import FRAME_SECONDS, Contours
from singlab.analysis.notes import FEWEST_NOTES, Note, find_notes, note_name, tuning_of
from singlab.analysis.pitch import hz_of
from singlab.errors import InputError
from singlab.segments import REST

if TYPE_CHECKING:
    import pandas

Columns = dict[str, Any]  # each name's array or list, with NaN for no value

VOICE = ("pressedness", "cpp", "hnr", "h1_h2")
TIMES = ("time", "onset", "offset", "duration")


def _mean(values: Any) -> float:
    known = np.asarray(values, float)[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan


def _rounded(name: str, values: Any) -> np.ndarray:
    if (array := np.asarray(values)).dtype.kind != "f":
        return array
    return array.astype(float).round(3 if name in (*TIMES, "midi", "pressedness", "confidence") else 2) + 0.0


@dataclass(frozen=True)
class Measurement:
    """What `Meter` returns. Pitch and the measures of the voice are kept only where the detection has singing.

    Attributes
    ----------
    detection
        The segments and their probabilities.
    contours
        The pitch and the measures every 10 ms, before any are left out.

    Examples
    --------
    >>> measured = pmsing.Meter.load()("song.m4a")
    >>> notes, frames = measured.to_dataframe("note"), measured.to_dataframe("frame")
    >>> cpp = measured.summary["cpp"]
    """

    detection: Detection
    contours: Contours

    @cached_property
    def _places(self) -> np.ndarray:
        """The detection's frame for each of the contours'."""
        middles = (np.arange(len(self.contours.midi)) + 0.5) * FRAME_SECONDS
        return np.minimum(middles / self.detection.hop, len(self.detection.probabilities) - 1).astype(int)

    @cached_property
    def frames(self) -> Columns:
        """Every 10 ms."""
        classes, contours = self.detection.classes[self._places], self.contours
        midi, *voice = (np.where(classes > 0, getattr(contours, name), np.nan) for name in ("midi", *VOICE[1:]))
        return {
            "time": (np.arange(len(midi)) + 0.5) * FRAME_SECONDS,
            "mode": np.array([REST, *self.detection.labels], object)[classes],
            "pitch": hz_of(midi),
            "midi": midi,
            **dict(zip(VOICE, [self.detection.pressedness[self._places], *voice], strict=True)),
            "level": contours.level,
        }

    @cached_property
    def _notes(self) -> list[Note]:
        """Those of which most is detected as singing."""
        sung = self.detection.classes[self._places] > 0
        return [note for note in find_notes(self.contours) if sung[note.first : note.last].mean() >= 0.5]

    @cached_property
    def tuning(self) -> float:
        """The singer's own, in cents from A = 440 Hz."""
        return tuning_of(self._notes) if len(self._notes) >= FEWEST_NOTES else np.nan

    @cached_property
    def notes(self) -> Columns:
        first, last, midi, rates, extents, _ = np.array(self._notes, float).reshape(-1, len(Note._fields)).T
        spans = [slice(note.first, note.last) for note in self._notes]
        modes, confidences = [], []
        for places in (self._places[span] for span in spans):
            mode = np.bincount(self.detection.classes[places])[1:].argmax()
            modes.append(self.detection.labels[mode])
            confidences.append(float(self.detection.probabilities[places, mode + 1].mean()))
        tuned = midi - np.nan_to_num(self.tuning) / 100
        return {
            "onset": first * FRAME_SECONDS,
            "offset": np.minimum(last * FRAME_SECONDS, self.detection.duration),
            "note": [note_name(pitch) for pitch in tuned],
            "pitch": hz_of(midi),
            "midi": midi,
            "cents": 100 * (midi - tuned.round()) - self.tuning,
            "mode": modes,
            "confidence": confidences,
            **{name: [_mean(self.frames[name][span]) for span in spans] for name in VOICE},
            "vibrato_rate": rates,
            "vibrato_extent": extents,
        }

    @cached_property
    def summary(self) -> dict[str, float]:
        """The voice's measures are means over the sung frames, and the pitch is their median."""
        seconds, pitches = self.detection.seconds_by_mode(), self.frames["midi"][np.isfinite(self.frames["midi"])]
        midi = np.array(np.median(pitches) if len(pitches) else np.nan)
        return {
            "duration": self.detection.duration,
            **{f"{mode}_seconds": float(time) for mode, time in seconds.items()},
            "notes": len(self._notes),
            "pitch": float(hz_of(midi)),
            "midi": float(midi),
            "tuning": self.tuning,
            "cents_off": _mean(np.abs(self.notes["cents"])),
            **{name: _mean(self.frames[name]) for name in VOICE},
            **{name: _mean(self.notes[name]) for name in ("vibrato_rate", "vibrato_extent")},
        }

    def columns(self, per: str, file: str | None = None, folder: str = "") -> Columns:
        """The table `per` frame, note or file, rounded. A `file` adds its column, and per file that of its `folder`."""
        if per == "file":
            table = {name: [value] for name, value in self.summary.items()}
        elif per in ("frame", "note"):
            table = self.frames if per == "frame" else self.notes
        else:
            raise InputError(f"per: expected frame, note or file, not {per!r}")
        rows = len(table["midi"])
        names = {} if file is None else {"file": [file] * rows} | ({"folder": [folder]} if per == "file" else {})
        return names | {name: _rounded(name, values) for name, values in table.items()}

    def to_dataframe(self, per: str = "note") -> "pandas.DataFrame":
        """The table that `pmsing measure` prints, with a row `per` frame, note or file."""
        import pandas

        return pandas.DataFrame(self.columns(per))
