"""Training memory at ten times the corpus, and what 15,000 songs would need. Linux only.

    python benchmarks/scale.py [--song_minutes 4] [--device=cpu]

The networks are the narrow ones, so that a corpus held in memory would show.
"""

import argparse
import tempfile
from pathlib import Path

from measure import alone, in_new_process, seconds_of
from training_jobs import make_recipe, our_step, untrained_encoder

from singlab.io.text_table import aligned

SIZES = {"pnet_demo": (0.4, 4), "tgcritic_quick": (0.15, 1.5)}
SONGS, STEPS = 15_000, 100 * 500  # YJ-16K's, and those of TG-Critic-2S's first step


def recipe_at(yaml, keys, size, folder):
    own = {"timbre_encoder": untrained_encoder(folder), "batches_per_epoch": 20} if "critic" in yaml else {}
    epochs = 1 if own else round(SIZES[yaml][1] / size)  # the same steps at each size, so as many compiled shapes
    return make_recipe(
        yaml, keys, synthetic_size=size, number_of_epochs=epochs, output_folder=folder / f"{yaml}{size}", **own
    )


def prepare(yaml, keys, size, folder):
    """Hours of audio, seconds to prepare them, and the features' bytes."""
    before, recipe = set((folder / "cache/features").rglob("*.npy")), recipe_at(yaml, keys, size, folder)
    seconds = seconds_of(recipe.prepare)
    stored = sum(path.stat().st_size for path in set((folder / "cache/features").rglob("*.npy")) - before)
    parts = [song.recording for song in recipe.dataset.songs] if "critic" in yaml else sum(recipe.needed(), [])
    return sum(part.duration for part in parts) / 3600, seconds, stored


def train(yaml, keys, size, folder):
    with (run := (recipe := recipe_at(yaml, keys, size, folder)).plan()).claim():
        return (seconds_of(lambda: recipe.execute(run)),)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--song_minutes", type=float, default=4, help="the paper does not say")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    rows = [["Recipe", "Hours of audio", "Features on disk (MB)", "Peak memory (MB)"]]
    for yaml, sizes in SIZES.items():
        for size in sizes:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                arguments = yaml, {"cache_folder": str(folder / "cache"), "device": options.device}, size, folder
                hours, seconds, stored = in_new_process(prepare, *arguments)
                rows.append([yaml, f"{hours:.2f}", f"{stored / 1e6:.0f}", f"{alone(train, *arguments).megabytes:.0f}"])
    with tempfile.TemporaryDirectory() as scratch:
        keys = {"cache_folder": scratch, "device": options.device}
        step = alone(our_step, "tgcritic", keys, 32, Path(scratch)).seconds
    total = SONGS * options.song_minutes / 60
    print(f"{aligned(rows)}\n\n{SONGS:,} songs of {options.song_minutes:g} minutes, {total:.0f} hours, need here:")
    print(f"{total * stored / hours / 1e9:.0f} GB of features, made in {total * seconds / hours / 3600:.1f} hours")
    print(f"{STEPS * step / 3600:.1f} hours for {STEPS:,} steps of TG-Critic, at {step:.2f} s each")


if __name__ == "__main__":
    main()
