"""Where a report's pages go: one page, or a page per recording and an index."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.io.files import write_text
from singlab.io.hub import as_written, on_the_hub
from singlab.report import media
from singlab.report.findings import Findings, Table
from singlab.report.page import GENERATOR, index_page, recording_page


class ReportWriter:
    """`files` maps each recording to the name of its page, as `gather_audio` gives them."""

    def __init__(self, path: Path, files: Mapping[Path, str], channel: int | None) -> None:
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{path}: --report takes the name of the page to write, which ends in .html")
        self.path, self.channel = path, channel
        folder = path.with_name(f"{path.stem}_pages")
        self.pages = {file: folder / f"{name}.html" if len(files) > 1 else path for file, name in files.items()}
        for page in filter(os.path.exists, {path, *self.pages.values()}):
            with page.open("rb") as file:
                if GENERATOR.encode() not in file.read(200):
                    raise InputError(f"{page}: exists and is not a singlab report; name another page")
        self.models: list[str] = []
        self._headlines: dict[Path, Findings] = {}

    def name_model(self, task: str, folder: Path | None, corpora: Sequence[str]) -> None:
        """By the end of its path alone, since a page gets passed on. With no folder, it is the bundled one."""
        if folder is None:
            name = "bundled with singlab"
        else:
            name = (
                as_written(folder)
                if on_the_hub(folder)
                else "/".join(folder.parts[-2 if folder.is_absolute() else -4 :])
            )
        self.models.append(f"{task} model {name}, trained on: {', then '.join(corpora) or 'an unknown corpus'}.")

    def add(self, file: Path, findings: Findings) -> None:
        audio = Audio(file, channel=self.channel)
        sound, duration = media.sound(audio), audio.seconds_read
        picture = media.spectrogram(audio, duration)
        write_text(self.pages[file], recording_page(file.name, self.models, findings, duration, sound, picture))
        self._headlines[file] = Findings(findings.summary, shares=findings.shares, note=findings.note)

    def finish(self, faults: Sequence[str]) -> None:
        """Writes the index, if there are several recordings."""
        if len(self.pages) == 1:
            return
        headlines = list(self._headlines.values())
        columns = list(dict.fromkeys(name for own in headlines for name in own.summary))
        names = [self.pages[file].relative_to(self.path.parent) for file in self._headlines]
        bars = [list(own.shares.values()) for own in headlines] if any(own.shares for own in headlines) else []
        rows = [
            ["/".join([*name.parts[1:-1], file.name]), *[""] * bool(bars), *(own.summary.get(c, "") for c in columns)]
            for name, (file, own) in zip(names, self._headlines.items(), strict=True)
        ]
        header, links = ["Recording", *["Modes"] * bool(bars), *columns], [name.as_posix() for name in names]
        note = next((own.note for own in headlines if own.note), "")
        tables = [Table("Results", header, rows, links=links, bars=bars, note=note)]
        tables += [Table("Problems", ["File and cause"], [[fault] for fault in faults])] * bool(faults)
        write_text(self.path, index_page(self.models, tables))
