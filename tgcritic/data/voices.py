"""Groups of like voices, which stand in for the singers of a corpus that names none.

A model can tell a singer by their voice and their microphone, and so repeat the rating of another of their songs.
The groups are coarse on purpose: joining two singers costs a little data, and parting one flatters the score.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import fft
from scipy.cluster import hierarchy
from torchaudio.functional import melscale_fbanks

from singlab.analysis.autocorrelation import N_FFT, RATE
from singlab.analysis.pitch import VOICED, PitchTracker
from singlab.code import code_digest
from singlab.io.audio import Audio
from singlab.io.cache import Cache, Recording, mapped
from singlab.io.chunks import overlapping
from singlab.parallel import parallel_map

HOP, CHUNK_FRAMES, MOST_CHUNKS = 320, 1000, 15  # the first five minutes, every 20 ms
CLUSTERED = 2000  # of more recordings than this, the others join their nearest
FEWEST_GROUPS = 5
PARTS, SHRINKAGE = 3, 0.3


def voice_signature(audio: Audio) -> Iterator[np.ndarray]:
    """For each third of the voiced frames: the means of 24 MFCCs, the pitch and its strength, and 12 deviations."""
    tracker, filters = PitchTracker(), melscale_fbanks(N_FFT // 2 + 1, 40, 7600, 40, RATE)
    blocks = []
    for chunk in itertools.islice(overlapping(audio.blocks(RATE), CHUNK_FRAMES * HOP, 0), MOST_CHUNKS):
        power = tracker.power(tracker.frames(torch.from_numpy(chunk.data), HOP))
        blocks.append(torch.column_stack([*tracker(power), power @ filters + 1e-13]).numpy())
    frames = np.concatenate(blocks)
    hz, strength, mels = frames[:, 0], frames[:, 1], frames[:, 2:]
    level = mels.sum(axis=1)
    voiced = (strength > VOICED) & (level >= np.percentile(level, 90) / 100)
    features = np.column_stack([fft.dct(10 * np.log10(mels), norm="ortho")[:, 1:25], np.log2(hz), strength])
    parts = np.array_split(features[voiced], PARTS) if voiced.sum() >= PARTS else [features] * PARTS
    yield np.array([[*part.mean(axis=0), *part[:, :12].std(axis=0)] for part in parts])


def _embeddings(signatures: np.ndarray) -> np.ndarray:
    """(recordings, parts, size) → unit vectors, by within-class covariance normalisation.

    What varies from one part of a recording to the next, such as the vowel and the melody, is not the singer.
    """
    means = signatures.mean(axis=1)
    within = np.cov((signatures - means[:, None]).reshape(-1, means.shape[1]).T)
    within = (1 - SHRINKAGE) * within + np.diag(SHRINKAGE * within.diagonal() + 1e-9)
    vectors = np.linalg.solve(np.linalg.cholesky(within), (means - means.mean(axis=0)).T).T
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


def like_voices(recordings: Sequence[Recording], cache: Cache) -> list[int]:
    """Each recording's group, of about √n, by Ward's clustering. No rating has a say."""
    count = max(round(len(recordings) ** 0.5), FEWEST_GROUPS)
    if len(recordings) <= count:
        return list(range(len(recordings)))
    key = code_digest([voice_signature])
    paths = parallel_map(lambda recording: cache.features(recording, key, voice_signature), recordings, "voices")
    vectors = _embeddings(np.array([np.array(mapped(path)) for path in paths], float))
    sample = vectors[:: -(-len(vectors) // CLUSTERED)]
    groups = hierarchy.fcluster(hierarchy.linkage(sample, "ward"), count, "maxclust")
    return [int(groups[(sample @ vector).argmax()]) for vector in vectors]
