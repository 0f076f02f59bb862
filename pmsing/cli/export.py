"""`pmsing export`: from a model folder to an ONNX file."""

from importlib.util import find_spec
from pathlib import Path

from singlab.errors import InputError
from singlab.io.files import atomic
from singlab.io.hub import as_written


def export_to_file(source: Path | None, out: Path) -> None:
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise InputError('exporting needs the onnx extra: pip install ".[onnx]"')

    from pmsing import Detector
    from pmsing.export.graph import onnx_graph

    model = Detector.load(source, "cpu").model
    try:
        graph = onnx_graph(model)
    except InputError as error:
        raise InputError(f"{as_written(source) if source else 'the bundled model'}: {error}") from None
    with atomic(out) as partial:
        partial.write_bytes(graph.SerializeToString())
