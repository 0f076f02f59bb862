"""Findings as HTML. Every piece of text is escaped here, and nowhere else."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from urllib.parse import quote

GENERATOR = '<meta name="generator" content="singlab">'
CAUTION = "The models are for one unaccompanied voice. They are no medical device."


@dataclass(frozen=True)
class Block:
    start: float
    end: float
    text: str
    colour: str
    verdict: str = ""  # hit, miss or false alarm


@dataclass(frozen=True)
class Lane:
    name: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Table:
    """A row with a span, in seconds, plays it when clicked. A row with a link leads there."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    spans: Sequence[tuple[float, float]] = ()
    links: Sequence[str] = ()
    colours: Sequence[str] = ()


@dataclass
class Findings:
    summary: dict[str, str] = field(default_factory=dict)  # the page's headline figures, and the index's columns
    lanes: list[Lane] = field(default_factory=list)
    curve: Sequence[tuple[float, float, float]] = ()  # start, end, and a value from 0 to 1
    tables: list[Table] = field(default_factory=list)


def _asset(name: str) -> str:
    return files("singlab.report").joinpath(name).read_text(encoding="utf-8")


def _document(title: str, models: Sequence[str], body: str, script: str = "") -> str:
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; img-src data:; media-src blob:; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'"
    )
    notes = "".join(f"<p>{escape(text)}</p>" for text in [*models, CAUTION])
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">{GENERATOR}\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title><style>{_asset('report.css')}</style></head>\n"
        f"<body><header><h1>{escape(title)}</h1>{notes}</header>\n{body}\n<script>{script}</script></body></html>\n"
    )


def _plays(start: float, end: float) -> str:
    return f'data-start="{start:.3f}" data-end="{end:.3f}"'


def _table(table: Table) -> str:
    rows = []
    for i, row in enumerate(table.rows):
        first, *rest = map(escape, row)
        if table.colours:
            first = f'<span class="swatch" style="background:{escape(table.colours[i])}"></span>{first}'
        if table.spans:
            first = f'<button class="play" {_plays(*table.spans[i])}>{first}</button>'
        if table.links and table.links[i]:
            first = f'<a href="{quote(table.links[i], errors="replace")}">{first}</a>'
        rows.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in (first, *rest)) + "</tr>")
    header = "".join(f"<th>{escape(name)}</th>" for name in table.header)
    return f"<section><h2>{escape(table.title)}</h2><table><tr>{header}</tr>{''.join(rows)}</table></section>"


def _lane(lane: Lane, duration: float) -> str:
    blocks = []
    for block in lane.blocks:
        tip = escape(
            f"{block.text}, {block.start:.2f} to {block.end:.2f} s" + f": {block.verdict}" * bool(block.verdict)
        )
        place = f"left:{block.start / duration:.6%};width:{(block.end - block.start) / duration:.6%}"
        blocks.append(
            f'<button class="block {escape(block.verdict.replace(" ", "-"))}" {_plays(block.start, block.end)} '
            f'title="{tip}" aria-label="{tip}" style="{place};background-color:{escape(block.colour)}">'
            f"{escape(block.text)}</button>"
        )
    return f'<div class="lane">{"".join(blocks)}</div>'


def _curve(points: Sequence[tuple[float, float, float]], duration: float) -> str:
    """A dot per window, joined where the windows touch."""
    path, dots, reached = "", "", -1.0
    for start, end, value in points:
        x, y = (start + end) / 2 / duration, 0.92 - 0.84 * value
        path += f"{'L' if start <= reached else 'M'}{x:.6f} {y:.4f}"
        tip, reached = f"score {value:.2f}, {start:.1f} to {end:.1f} s", end
        place = f"left:{x:.5%};top:{y:.2%}"
        dots += f'<button class="dot" {_plays(start, end)} title="{tip}" aria-label="{tip}" style="{place}"></button>'
    lines = f'<path class="grid" d="M0 .08H1M0 .5H1M0 .92H1"/><path d="{path}"/>'
    return f'<div class="curve"><svg viewBox="0 0 1 1" preserveAspectRatio="none">{lines}</svg>{dots}</div>'


def recording_page(
    title: str, models: Sequence[str], findings: Findings, duration: float, sound: bytes, picture: bytes
) -> str:
    names = ['<div class="ruler"></div>', '<div class="spectrogram scale"><i>8 kHz</i><i>4 kHz</i><i>0</i></div>']
    image = (
        f'<img class="spectrogram" alt="spectrogram" src="data:image/jpeg;base64,{base64.b64encode(picture).decode()}">'
    )
    tracks = ['<div class="ruler" id="ruler"></div>', image]
    names += [f'<div class="lane">{escape(lane.name)}</div>' for lane in findings.lanes]
    tracks += [_lane(lane, duration) for lane in findings.lanes]
    if findings.curve:
        names.append('<div class="curve scale"><i>Quality 1</i><i>0.5</i><i>0</i></div>')
        tracks.append(_curve(findings.curve, duration))
    judged = any(block.verdict for lane in findings.lanes for block in lane.blocks)
    figures = "".join(f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in findings.summary.items())
    body = (
        f'<dl>{figures}</dl><div class="controls"><audio controls></audio>'
        '<button id="zoom-out">Zoom out</button><button id="zoom-in">Zoom in</button><span>Click a segment to hear it.'
        f"{' Hatched ones are misses and false alarms.' * judged}</span></div>\n"
        f'<div class="timeline"><div class="names">{"".join(names)}</div><div id="view">'
        f'<div id="tracks" data-duration="{duration}">{"".join(tracks)}<div id="cursor"></div></div></div></div>\n'
        f"<main>{''.join(map(_table, findings.tables))}</main>\n"
        f'<template id="sound">{base64.b64encode(sound).decode()}</template>'
    )
    return _document(title, models, body, _asset("report.js"))


def index_page(models: Sequence[str], tables: Sequence[Table]) -> str:
    return _document("Recordings", models, f"<main>{''.join(map(_table, tables))}</main>")
