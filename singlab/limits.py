"""The largest sizes that a YAML or a model's config may ask for. All are far above any use, and refused at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import Field

from singlab.errors import InputError

MOST = 1_000_000
MOST_PARAMETERS = 1_000_000_000

Count = Annotated[int, Field(gt=0, le=MOST)]  # epochs, steps or frames
Size = Annotated[int, Field(gt=0, le=65_536)]  # a batch, a window, an FFT or an input
Width = Annotated[int, Field(gt=0, le=4096)]  # channels or units of a layer
Few = Annotated[int, Field(gt=0, le=255)]  # layers, copies, or a kernel's size
Bands = Annotated[int, Field(gt=0, le=1024)]
Rate = Annotated[int, Field(ge=1000, le=768_000)]
Widths = Annotated[tuple[Width, ...], Field(max_length=64)]
Milliseconds = Annotated[float, Field(ge=1, le=1000)]


@contextmanager
def parameter_limit(most: int = MOST_PARAMETERS) -> Iterator[None]:
    """Stops the making of a model at the layer that takes it past the limit, before that layer's memory is used."""
    from torch.nn.modules.module import register_module_parameter_registration_hook

    total, thread = 0, threading.get_ident()

    def count(module: Any, name: str, parameter: Any) -> None:
        nonlocal total
        if parameter is not None and threading.get_ident() == thread and (total := total + parameter.numel()) > most:
            raise InputError(f"the model is past the limit of {most:,} parameters")

    with register_module_parameter_registration_hook(count):
        yield
