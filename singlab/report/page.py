"""Findings as HTML. Every piece of text is escaped here, and nowhere else."""

import base64
import hashlib
import math
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from urllib.parse import quote

from singlab.report.findings import Block, Findings, Plot, Table

GENERATOR = '<meta name="generator" content="singlab">'
CAUTION = "The models are for one unaccompanied voice, and not for medical diagnosis."
LEVELS = 1000  # of a plot's height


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


def _swatch(colour: str) -> str:
    return f'<span class="swatch" style="background:{escape(colour)}"></span>'


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


def _table(table: Table) -> str:
    rows = []
    for i, row in enumerate(table.rows):
        first, *rest = map(escape, row)
        if table.colours:
            first = _swatch(table.colours[i]) + first
        if table.spans:
            first = f'<button class="play" {_plays(*table.spans[i])}>{first}</button>'
        if table.links and table.links[i]:
            first = f'<a href="{quote(table.links[i], errors="replace")}">{first}</a>'
        if table.bars:
            parts = (
                f'<i style="background:{escape(colour)};width:{share:.1%}"></i>' for colour, share in table.bars[i]
            )
            rest[0] = f'<div class="bar">{"".join(parts)}</div>'
        rows.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in (first, *rest)) + "</tr>")
    header = "".join(f"<th>{escape(name)}</th>" for name in table.header)
    return (
        f"<section><h2>{escape(table.title)}</h2>{_note(table.note)}"
        f'<div class="sheet"><table><tr>{header}</tr>{"".join(rows)}</table></div></section>'
    )


def _button(block: Block, duration: float, kind: str, style: str = "") -> str:
    """The page's script writes as much of its label as fits."""
    sure = "" if block.confidence is None else f"{block.confidence:.0%}"
    tip = block.text + f", {sure} sure" * bool(sure) + f", {block.start:.2f} to {block.end:.2f} s"
    tip = escape(tip + f": {block.verdict}" * bool(block.verdict))
    place = f"left:{block.start / duration:.6%};width:{(block.end - block.start) / duration:.6%}"
    return (
        f'<button class="{kind} {escape(block.verdict.replace(" ", "-"))}" {_plays(block.start, block.end)} '
        f'data-label="{escape(block.text)}" data-sure="{sure}" title="{tip}" aria-label="{tip}" '
        f'style="{place};--colour:{escape(block.colour)};--sure:{sure or "100%"};{style}"></button>'
    )


def _plot(plot: Plot, duration: float) -> tuple[str, str]:
    """Its scale, and its track."""

    def depth(value: float) -> float:
        return (plot.high - min(max(value, plot.low), plot.high)) / (plot.high - plot.low)

    steps, joined = [], False
    for frame, value in enumerate(plot.values):
        if not math.isnan(value):
            steps.append(f"{'L' if joined else 'M'}{frame} {round(LEVELS * depth(value))}")
        joined = not math.isnan(value)
    frames, gaps = duration / plot.hop, len(plot.ticks) - 1
    grid = "".join(f"M0 {LEVELS * i / gaps:.0f}H{frames:.0f}" for i in range(gaps + 1))
    marks = "".join(_button(block, duration, "mark", f"top:{depth(block.height):.2%}") for block in plot.blocks)
    ticks, size = "".join(f"<i>{escape(tick)}</i>" for tick in reversed(plot.ticks)), f"height:{plot.pixels}px"
    return (
        f'<div class="plot scale" style="{size}">{ticks}</div>',
        f'<div class="plot" style="{size}"><h3>{escape(plot.name)}</h3><div>{marks}'
        f'<svg viewBox="-0.5 0 {frames:.2f} {LEVELS}" preserveAspectRatio="none">'
        f'<path class="grid" d="{grid}"/><path d="{"".join(steps)}"/></svg></div></div>',
    )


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
    for scale, track in (_plot(plot, duration) for plot in findings.plots):
        names.append(scale)
        tracks.append(track)
    for lane in findings.lanes:
        names.append(f'<div class="lane">{escape(lane.name)}</div>')
        tracks.append(f'<div class="lane">{"".join(_button(block, duration, "block") for block in lane.blocks)}</div>')
    if findings.curve:
        names.append('<div class="curve scale"><i>Quality 1</i><i>0.5</i><i>0</i></div>')
        tracks.append(_curve(findings.curve, duration))
    blocks = [block for lane in findings.lanes for block in lane.blocks]
    hint = "Click a segment to hear it."
    hint += " The fuller its colour, the surer the model." * any(block.confidence is not None for block in blocks)
    hint += " Hatched ones are misses and false alarms." * any(block.verdict for block in blocks)
    swatches = {name: _swatch(colour) for name, (colour, _) in findings.shares.items()}
    figures = "".join(
        f"<div><dt>{swatches.get(name, '')}{escape(name)}</dt><dd>{escape(value)}</dd></div>"
        for name, value in findings.summary.items()
    )
    body = (
        f'<dl>{figures}</dl>{_note(findings.note)}<div class="controls"><audio controls></audio>'
        f'<button id="zoom-out">Zoom out</button><button id="zoom-in">Zoom in</button><span>{hint}</span></div>\n'
        f'<div class="timeline"><div class="names">{"".join(names)}</div><div id="view">'
        f'<div id="tracks" data-duration="{duration}">{"".join(tracks)}<div id="cursor"></div></div></div></div>\n'
        f"<main>{''.join(map(_table, findings.tables))}</main>\n"
        f'<template id="sound">{base64.b64encode(sound).decode()}</template>'
    )
    return _document(title, models, body, _asset("report.js"))


def index_page(models: Sequence[str], tables: Sequence[Table]) -> str:
    return _document("Recordings", models, f"<main>{''.join(map(_table, tables))}</main>")
