"""Where a report's pages go: one page, or a page per recording and an index."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.io.files import write_text
from singlab.report import media
from singlab.report.page import GENERATOR, Findings, Table, index_page, recording_page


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
        self._summaries: dict[Path, dict[str, str]] = {}

    def name_model(self, task: str, folder: Path, corpora: Sequence[str]) -> None:
        """By the end of its path alone, since a page gets passed on."""
        name = "/".join(folder.parts[-4:]) if not folder.is_absolute() else "/".join(folder.parts[-2:])
        self.models.append(f"{task} model {name}, trained on: {', then '.join(corpora) or 'an unknown corpus'}.")

    def add(self, file: Path, findings: Findings) -> None:
        audio = Audio(file, channel=self.channel)
        sound, duration = media.mp3(audio), audio.seconds_read
        picture = media.spectrogram(audio, duration)
        write_text(self.pages[file], recording_page(file.name, self.models, findings, duration, sound, picture))
        self._summaries[file] = findings.summary

    def finish(self, faults: Sequence[str]) -> None:
        """Writes the index, if there are several recordings."""
        if len(self.pages) == 1:
            return
        columns = list(dict.fromkeys(name for summary in self._summaries.values() for name in summary))
        names = [self.pages[file].relative_to(self.path.parent) for file in self._summaries]
        rows = [
            ["/".join([*name.parts[1:-1], file.name]), *(summary.get(column, "") for column in columns)]
            for name, (file, summary) in zip(names, self._summaries.items(), strict=True)
        ]
        tables = [Table("Results", ["Recording", *columns], rows, links=[name.as_posix() for name in names])]
        tables += [Table("Problems", ["File and cause"], [[fault] for fault in faults])] * bool(faults)
        write_text(self.path, index_page(self.models, tables))
