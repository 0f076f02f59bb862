"""What `pmsing detect` and `pmsing measure` share: a model, run over files, with a page for each if asked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pmsing.detection import Detection
from singlab.cli import announce, import_files, loading
from singlab.errors import Problems
from singlab.io.outputs import good_results
from singlab.report import ReportWriter
from singlab.segments import Segment

if TYPE_CHECKING:
    from pmsing.measurement import Measurement

ReferenceReader = Callable[[Path, float], list[Segment] | None]


class Listening:
    """A bad file goes to `problems`, and stops nothing."""

    def __init__(
        self,
        files: Mapping[Path, str],
        folder: Path | None,
        report: Path | None,
        channel: int | None,
        force: bool,
        device: str,
        imports: Sequence[Path] | None,
    ) -> None:
        self.files, self.channel, self.force, self.problems = files, channel, force, Problems()
        self.writer = report and ReportWriter(report, files, channel)
        with loading():
            from pmsing import Meter

        import_files(imports)
        self.meter = Meter.load(folder, device)
        self.model = self.meter.model
        announce(self.model.corpora)
        if self.writer:
            self.writer.name_model("Phonation", folder, self.model.corpora)

    def detections(self) -> Iterator[tuple[Path, Detection]]:
        results = self.meter.detector.many(self.files, self.channel, force=self.force)
        return good_results(self.files, results, self.problems)

    def measurements(self, read_reference: ReferenceReader | None = None) -> Iterator[tuple[Path, "Measurement"]]:
        """A bad reference costs its page the comparison, and nothing else."""
        from pmsing.report import measured_findings

        results = self.meter.many(self.files, self.channel, force=self.force)
        for path, measured in good_results(self.files, results, self.problems):
            yield path, measured
            if self.writer:
                reference = None
                with self.problems.collect():
                    reference = read_reference(path, measured.detection.duration) if read_reference else None
                with self.problems.collect():
                    self.writer.add(path, measured_findings(measured, self.model.provenance, reference))
        if self.writer:
            self.writer.finish(self.problems.messages)
