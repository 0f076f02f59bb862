"""`pmsing adapt`: from a folder of one singer's recordings to a model folder."""

import logging
import tempfile
from pathlib import Path

from pmsing.data.batches import cached_examples
from pmsing.data.unlabelled import read_unlabelled
from pmsing.detector import Detector
from pmsing.self_training import Outcome, SelfTraining
from singlab.errors import InputError
from singlab.io.cache import Cache

logger = logging.getLogger(__name__)


def adapt_to_folder(detector: Detector, folder: Path, out: Path) -> Outcome:
    """Adapts the detector's model, and saves it in `out`, which must be new or empty."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: exists already and is left as it is; name a new folder")
    model = detector.model
    with tempfile.TemporaryDirectory() as scratch:
        utterances = read_unlabelled(folder, cache := Cache(Path(scratch)))
        for recording in {utterance.recording for utterance in utterances}:
            model.check_rate(recording.path, recording.sample_rate)
        outcome = SelfTraining()(model, cached_examples(utterances, model, cache))
    if not any(outcome.seconds.values()):
        raise InputError(f"{folder}: holds no singing to adapt to")
    logger.info("Heard: %s", ", ".join(f"{seconds:.0f} s {mode}" for mode, seconds in outcome.seconds.items()))
    if outcome.adapted:
        model.provenance["adapted_to"] = folder.resolve().name
    if not outcome.trained:
        changed = "Only the model's normalisation has changed" if outcome.shifted else "The model is saved unchanged"
        logger.warning("%s. To learn the voice, it needs more singing, with every mode sung clearly apart.", changed)
    model.save(out.resolve(), model.provenance)
    return outcome
