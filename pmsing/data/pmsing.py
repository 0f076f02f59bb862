"""PMSing in its two layouts. The song layout also holds users' own labelled recordings."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from pmsing.data.corpus import Corpus, Reading, Utterance, relative_name
from singlab.annotations import ANNOTATION_SUFFIXES, Entry, check, is_annotation, read_annotation
from singlab.errors import InputError, Problems, some
from singlab.io.audio import AUDIO_SUFFIXES, find_audio
from singlab.io.delimited import number
from singlab.io.files import find_files, name_key, read_json
from singlab.segments import IGNORE, Segment, crop

logger = logging.getLogger(__name__)

MANIFEST = re.compile(r"PMSing_(.+)_corrected\.json", re.IGNORECASE)
MANIFEST_RATE = 48_000  # a manifest's times are samples at this rate, whatever the audio's own
LISTS = ("phonation_list", "seg_on_Ulist", "seg_off_Ulist")

CUT_REST = 0.5  # a song is cut at every rest this long (seconds) ...
MAX_UTTERANCE = 15.0  # ... and at shorter ones until no utterance is longer than this
MARGIN = 1.0  # the most rest kept on either side of an utterance


def read_utterance_layout(folder: Path, reading: Reading) -> Corpus | None:
    """`PMSing_<singer>_corrected.json` files at any depth, with the audio that they name."""
    manifests = [(p, m[1]) for p in find_files(folder, {".json"}) if (m := MANIFEST.fullmatch(p.name))]
    if not manifests:
        return None
    by_name = defaultdict(list)
    for path in find_files(folder, AUDIO_SUFFIXES):
        by_name[name_key(path.name)].append(path)

    def read(item: tuple[Path, str, str, Any]) -> list[Utterance]:
        manifest, singer, key, fields = item
        place, problems = f"{manifest}: '{key}'", Problems()
        entries = _manifest_entries(place, fields)
        written = PurePosixPath(fields["wav_path"].replace("\\", "/"))
        recording = None
        with problems.collect(f"{place}: "):
            # A namesake in another singer's folder is not this file.
            others = {name for _, name in manifests} - {singer}
            namesakes = [p for p in by_name[name_key(written.name)] if not others & set(p.relative_to(folder).parts)]
            recording = reading.cache.recording(_locate(written, manifest.parent, namesakes))
        segments = check(entries, reading.vocabulary, recording.duration if recording else None, problems)
        problems.raise_any()
        assert recording is not None
        name = re.sub(r"[/\\:]|^\.", "_", key)
        song = str(fields.get("song") or re.sub(r"[-_# ]+[a-zA-Z]*\d+$", "", key))
        return [Utterance(f"{singer}/{name}", singer, song, recording, 0, recording.duration, tuple(segments))]

    items = []
    for manifest, singer in manifests:
        with reading.problems.collect():
            if not isinstance(content := read_json(manifest), dict):
                raise InputError(f"{manifest}: expected an object keyed by utterance")
            items += [(manifest, singer, key, fields) for key, fields in sorted(content.items())]
    return Corpus("PMSing", tuple(reading.each(read, items)), split_by="utterance")  # as its authors


def _manifest_entries(place: str, fields: Any) -> list[Entry]:
    if not isinstance(fields, dict) or not isinstance(fields.get("wav_path"), str):
        raise InputError(f"{place}: lacks wav_path")
    if missing := [name for name in LISTS if not isinstance(fields.get(name), list)]:
        raise InputError(f"{place}: lacks the list {missing[0]}")
    if len({len(fields[name]) for name in LISTS}) > 1:
        raise InputError(f"{place}: {', '.join(LISTS)} differ in length")
    try:
        entries = [
            Entry(f"{place}, event {i}", number(str(on)) / MANIFEST_RATE, number(str(off)) / MANIFEST_RATE, str(label))
            for i, (label, on, off) in enumerate(zip(*(fields[name] for name in LISTS), strict=True), 1)
        ]
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    if entries and 0 < max(entry.offset for entry in entries) < 0.002:
        raise InputError(f"{place}: the times look like seconds; they must be samples at 48 kHz")
    if empty := [
        e.place for e in entries if e.offset == e.onset and e.text != "0"
    ]:  # the authors' loader drops them too
        logger.warning("Left out, as it has no length: %s", some(empty))
    return [entry for entry in entries if entry.offset != entry.onset]


def _locate(written: PurePosixPath, home: Path, candidates: Sequence[Path]) -> Path:
    """The file that `wav_path`, perhaps a path on the authors' machine, means here."""

    def likeness(path: Path) -> tuple[bool, int]:
        pairs = zip(reversed(path.parts), reversed(written.parts), strict=False)
        return path.is_relative_to(home), len(list(takewhile(lambda p: p[0].casefold() == p[1].casefold(), pairs)))

    if (direct := home / written).is_file() and not (written.is_absolute() and candidates):
        return direct
    ranked = sorted(candidates, key=likeness)
    if not ranked:
        raise InputError(f"{written.name} is nowhere in the data folder")
    if len(ranked) > 1 and likeness(ranked[-1]) == likeness(ranked[-2]):
        raise InputError(f"{written} could be {ranked[-2]} or {ranked[-1]}")
    return ranked[-1]


def read_song_layout(folder: Path, reading: Reading) -> Corpus | None:
    """`<singer>/<song>.wav`, each beside an annotation file of the same name."""
    songs = find_files(folder, AUDIO_SUFFIXES)
    annotations = defaultdict(list)
    for path in find_files(folder, ANNOTATION_SUFFIXES):
        annotations[name_key(relative_name(path, folder))].append(path)
    names = {name_key(relative_name(path, folder)) for path in songs}
    if not names & annotations.keys():
        return None
    find_audio(folder)  # names what is skipped
    root = folder  # an archive's wrapping folders are not singers
    while len(tops := {song.relative_to(root).parts[0] for song in songs}) == 1 and all(
        len(song.relative_to(root).parts) > 2 for song in songs
    ):
        root /= tops.pop()

    def read(path: Path) -> list[Utterance]:
        problems, recording, segments = Problems(), None, []
        beside = annotations.get(name_key(relative_name(path, folder)), [])
        with problems.collect():
            recording = reading.cache.recording(path)
        with problems.collect():
            if len(beside) != 1:
                found = " and ".join(p.name for p in beside) or "none"
                raise InputError(f"{path}: needs one annotation file of the same name; found {found}")
            segments = read_annotation(beside[0], reading.vocabulary, recording.duration if recording else None)
            if not segments:
                raise InputError(f"{beside[0]}: holds no segments")
        problems.raise_any()
        assert recording is not None
        singer, _, song = relative_name(path, root).partition("/")
        singer, song = (singer, song) if song else (folder.resolve().name, singer)
        return [
            Utterance(f"{singer}/{song}_{i:03}", singer, song, recording, a, b - a, crop(inside, a, b))
            for i, (a, b, inside) in enumerate(cut_at_rests(segments, recording.duration), 1)
        ]

    utterances = reading.each(read, songs)
    for name in sorted(annotations.keys() - names):
        if is_annotation(path := annotations[name][0], reading.vocabulary):
            reading.problems.add(f"{path}: has no audio file of the same name")
    return Corpus(f"{folder.resolve().name} (songs)", tuple(utterances))


def cut_at_rests(segments: Sequence[Segment], duration: float) -> list[tuple[float, float, Sequence[Segment]]]:
    """Utterances as (start, end, segments). They do not overlap, and start on the 10 ms grid."""
    middles = [round((a.offset + b.onset) / 2, 2) for a, b in zip(segments, segments[1:], strict=False)]
    limits = [0.0, *middles, duration]
    result = []
    pending = [(0, len(segments))]
    while pending:
        first, last = pending.pop()
        start = max(limits[first], round(segments[first].onset - MARGIN, 2))
        end = min(limits[last], round(segments[last - 1].offset + MARGIN, 2))
        rests = {i: round(segments[i].onset - segments[i - 1].offset, 2) for i in range(first + 1, last)}
        cuts = [i for i, rest in rests.items() if rest >= CUT_REST]
        if rests and not cuts and end - start > MAX_UTTERANCE:
            # The longest rest in the middle half, so that neither part is a scrap.
            margin = (last - first) // 4
            inner = range(first + max(margin, 1), last - margin)
            cuts = [max(inner, key=lambda i: (rests[i], -abs(2 * i - first - last)))]
        if cuts:
            pending += reversed(list(zip([first, *cuts], [*cuts, last], strict=True)))
        elif any(segment.label != IGNORE for segment in segments[first:last]):
            parts = int((end - start) // (2 * MAX_UTTERANCE)) + 1  # only one very long event is ever cut
            edges = [round(start + (end - start) * i / parts, 2) for i in range(parts)] + [end]
            result += [(a, b, segments[first:last]) for a, b in zip(edges, edges[1:], strict=False) if b > a]
    return result
