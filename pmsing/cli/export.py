"""`pmsing export`: from a model folder to an ONNX file."""

from importlib.util import find_spec
from pathlib import Path

from singlab.errors import InputError
from singlab.io.files import atomic


def export_to_file(source: str | None, out: Path, overwrite: bool) -> None:
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InputError(f"{out}: --out takes the name of the file to write, which ends in .onnx")
    if out.exists() and not overwrite:
        raise InputError(f"{out}: exists already and is left as it is; pass --overwrite to replace it")
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise InputError('exporting needs the onnx extra: pip install ".[onnx]"')

    from pmsing import Detector
    from pmsing.export.graph import onnx_graph

    model = Detector.load(source, "cpu").model
    try:
        graph = onnx_graph(model)
    except InputError as error:
        raise InputError(f"{source or 'the bundled model'}: {error}") from None
    with atomic(out) as partial:
        partial.write_bytes(graph.SerializeToString())
