"""What a page can show, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Block:
    start: float
    end: float
    text: str
    colour: str
    verdict: str = ""  # hit, miss or false alarm
    confidence: float | None = None  # the share of its height that is filled
    height: float = 0  # in a plot, the value at which it lies


@dataclass(frozen=True)
class Lane:
    name: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Plot:
    """A value per frame, with a gap at each NaN. The `ticks` name evenly spaced levels from `low` to `high`."""

    name: str
    values: Sequence[float]
    hop: float
    low: float
    high: float
    ticks: Sequence[str]
    blocks: Sequence[Block] = ()
    pixels: int = 110


@dataclass(frozen=True)
class Table:
    """A row with a span, in seconds, plays it when clicked. A row with a link leads there."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    spans: Sequence[tuple[float, float]] = ()
    links: Sequence[str] = ()
    colours: Sequence[str] = ()
    bars: Sequence[Sequence[tuple[str, float]]] = ()  # for each row's second cell: colours and their shares
    note: str = ""


@dataclass
class Findings:
    summary: dict[str, str] = field(default_factory=dict)  # the page's headline figures, and the index's columns
    lanes: list[Lane] = field(default_factory=list)
    curve: Sequence[tuple[float, float, float]] = ()  # start, end, and a value from 0 to 1
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    shares: dict[str, tuple[str, float]] = field(default_factory=dict)  # a headline figure's colour and its share
    note: str = ""  # how far the headline figures can be trusted
