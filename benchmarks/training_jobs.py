"""Preparation, epochs and validation: singlab's real recipes, and the plain loops on the same data."""

import tempfile
from pathlib import Path
from statistics import median

from measure import alone, forward_flops, seconds_of, steady

PASSES = 3
SIZES = {"small": 0.25, "large": 1.0}  # of the synthetic corpora
STEPS = 2  # of a critic's epoch


def make_recipe(yaml, keys, **own):
    from singlab.training.settings import load_settings
    from singlab.training.yaml_tree import Typed

    settings = load_settings(yaml, own | {key: Typed(value) for key, value in keys.items()})
    return settings.recipe(settings)


def untrained_encoder(folder):
    from tgcritic.models import CrossEncoder, CrossMel, TimbreModel, TimbreStatistics

    TimbreModel(CrossMel(), CrossEncoder(), TimbreStatistics()).save(folder / "encoder", {})
    return str(folder / "encoder")


def trained(recipe):
    """The median seconds of the epochs' training parts, but for the first."""
    with (run := recipe.plan()).claim():
        recipe.prepare()
        brain = recipe.make_brain(run)
        brain.train(recipe.loader("train"), recipe.loader("valid"))
    return median(epoch["seconds"] for epoch in brain.history.epochs[1:])


def leave_examples(recipe, folder, **sets):
    """For the plain loop: (features, targets) pairs."""
    import torch

    def pair(example):
        return recipe.model.frontend.cpu().normalise(torch.tensor(example.features())), torch.tensor(example.targets())

    torch.save({name: [pair(recipe.examples[u.id]) for u in own] for name, own in sets.items()}, folder / "examples.pt")


def our_epoch(yaml, keys, size, folder):
    own = {"synthetic_size": size, "number_of_epochs": PASSES, "output_folder": folder / yaml}
    if yaml == "apnet":
        own["pretrained"] = folder / "pnet"
    seconds = trained(recipe := make_recipe(yaml, keys, **own))
    if yaml == "pnet_lite":  # each of its weights serves once per frame
        frames = sum(sum(e.frames for e in copies) / len(copies) for copies in recipe.variants.values() if copies[1:])
        return seconds, 6 * recipe.parameters * frames
    leave_examples(recipe, folder, train=recipe.dataset.part("train"), target=getattr(recipe, "sung", []))
    if yaml == "pnet_released":
        leave_examples(recipe, folder, train=recipe.dataset.part("train"), valid=recipe.dataset.part("valid"))
        recipe.model.save(folder / "pnet", {"corpus": recipe.corpus} | recipe.provenance())
    return (seconds,)


def our_validation(keys, size, folder):
    import speechbrain as sb

    recipe = make_recipe(
        "pnet_released", keys, synthetic_size=size, pretrained=folder / "pnet", output_folder=folder / "v"
    )
    recipe.prepare()
    brain, batches = recipe.make_brain(recipe.plan()), recipe.batches(recipe.dataset.part("valid"))

    def validations():
        while True:
            brain.on_stage_start(sb.Stage.VALID)
            brain.modules.eval()
            for batch in batches:
                brain.evaluate_batch(batch, sb.Stage.VALID)
            yield brain.validation_scores()

    return (steady(validations(), PASSES),)


def plain_pass(kind, device, folder):
    import torch
    from plain import phonation as plain

    torch.manual_seed(0)
    sets = torch.load(folder / "examples.pt")
    model = plain.PlainCRNN() if kind == "smoothing_crnn" else plain.PlainPNet()
    per_frame = forward_flops(model.eval(), torch.zeros(1, 512, 384)) / 512
    frames = {name: sum(len(targets) for _, targets in pairs) for name, pairs in sets.items()}
    if kind == "validation":
        return steady(plain.validations(model, sets["valid"], 16, device), PASSES), per_frame * frames["valid"]
    if kind == "apnet":  # both singers go forward and back, and only the encoder, half of the work, needs its gradients
        passes = plain.adversarial_epochs(model.train(), sets["train"], sets["target"], 8, device)
        both = frames["train"] + frames["target"] * len(sets["train"]) / len(sets["target"])
        return steady(passes, PASSES - 1), 2.5 * per_frame * both
    return steady(plain.epochs(model.train(), sets["train"], 16, device), PASSES - 1), 3 * per_frame * frames["train"]


def plain_rann(device, folder):
    """VD-RANN's layers are stock already, so it is singlab's network in the plain loop."""
    import torch
    from plain import phonation as plain

    from singlab.segments import runs
    from singlab.sequences import Padding
    from singlab.training.settings import load_settings

    network = load_settings("vd_rann").build()["network"].to(device)
    optimizer, examples = torch.optim.Adam(network.parameters()), torch.load(folder / "examples.pt")["train"]

    def epochs():
        while True:
            for features, targets in plain.batches(examples, 16, device):
                spans = [[(a, b) for a, b, index in runs(row) if index > 0] for row in targets.cpu().numpy()]
                found = network(features, Padding.of(features, (targets >= 0).sum(dim=1)), spans)
                plain.descend(plain.detection_loss(found.clamp(min=1e-7).log().transpose(1, 2), targets), optimizer)
            yield

    return (steady(epochs(), PASSES - 1),)


def phonation(keys, device, sizes):
    for name in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            arguments, folder = (keys, SIZES[name], Path(scratch)), Path(scratch)
            ours, baseline = alone(our_epoch, "pnet_released", *arguments), alone(plain_pass, "pnet", device, folder)
            yield f"P-Net epoch, {name}", baseline, ours, True
            yield (
                f"P-Net Lite epoch, against plain P-Net, {name}",
                baseline,
                alone(our_epoch, "pnet_lite", *arguments),
                True,
            )
            baseline = alone(plain_pass, "validation", device, folder)
            yield f"P-Net validation, {name}", baseline, alone(our_validation, *arguments), False
            for yaml, title in {
                "apnet": "AP-Net",
                **({"smoothing_crnn": "Smoothing-CRNN"} if name == "small" else {}),
            }.items():
                ours = alone(our_epoch, yaml, *arguments)
                yield f"{title} epoch, {name}", alone(plain_pass, yaml, device, folder), ours, True
            if name == "small":
                ours = alone(our_epoch, "vd_rann", *arguments)
                yield f"VD-RANN epoch, {name}", alone(plain_rann, device, folder), ours, True


def our_step(yaml, keys, batch_size, folder):
    import torch

    own = {"synthetic_size": 0.075, "number_of_epochs": PASSES, "batches_per_epoch": STEPS, "batch_size": batch_size}
    own |= {"output_folder": folder / yaml, "strategy": "one_step", "timbre_encoder": untrained_encoder(folder)}
    seconds = trained(recipe := make_recipe(yaml, keys, **own))
    songs = [(e.features(), e.label) for e in recipe.examples["train"]]
    crop = recipe.model.frontend.crop
    songs = [(crop(f.cqt, f.voicing.level_db, 0, len(f.cqt)), f.song_vector, label) for f, label in songs]
    torch.save([(torch.tensor(cqt), torch.tensor(vector), label) for cqt, vector, label in songs], folder / "songs.pt")
    return (seconds / STEPS,)


def plain_step(yaml, batch_size, device, folder):
    """The baselines' layers are nearly stock, so theirs are singlab's networks in torch's default layout."""
    import torch
    from plain import quality as plain

    from singlab.activations import ELU
    from singlab.training.settings import load_settings

    songs, model = torch.load(folder / "songs.pt"), plain.PlainCritic()
    if yaml != "tgcritic":
        model = load_settings(yaml).build()["network"]
        for layer in model.modules():
            if isinstance(layer, torch.nn.Conv2d) and layer.in_channels == 1:
                layer.register_forward_pre_hook(lambda _, x: x[0].clone(memory_format=torch.contiguous_format))
            if isinstance(layer, ELU):
                layer.forward = torch.nn.functional.elu
    flops = forward_flops(model, songs[0][0][None, :256], songs[0][1][None])
    return steady(plain.steps(model, songs, batch_size, device), PASSES), 3 * flops * batch_size


def quality(keys, device, sizes):
    titles = {"tgcritic": "TG-Critic", "nus20": "NUS20", "nus21": "NUS21", "kuaishou": "Bi-DenseNet"}
    for name in sizes:
        for yaml in titles if name == "small" else ["tgcritic"]:
            with tempfile.TemporaryDirectory() as scratch:
                batch_size = 8 if name == "small" else 32
                ours = alone(our_step, yaml, keys, batch_size, Path(scratch))
                baseline = alone(plain_step, yaml, batch_size, device, Path(scratch))
                yield f"{titles[yaml]} step of {batch_size} crops", baseline, ours, True


def corpus_folder(task, keys, size):
    from importlib import import_module

    from singlab.io.cache import Cache

    cache = Cache(Path(keys.get("cache_folder", "cache")))
    return import_module(f"{task}.data.synthetic.corpus").synthetic_folder(cache, 0, size).resolve()


def our_preparation(yaml, keys, data, folder):
    """With an empty cache, so that it includes the check of every file."""
    own = {"timbre_encoder": untrained_encoder(folder)} if yaml == "tgcritic" else {"source_singer": "all"}
    keys = keys | {"cache_folder": str(folder / "cache"), "data_folder": str(data)}
    import pmsing.training  # noqa: F401
    import tgcritic.training  # noqa: F401

    return (seconds_of(lambda: make_recipe(yaml, keys, **own).prepare()),)


def plain_preparation(yaml, device, data, folder):
    import numpy as np
    import torch
    from plain import phonation, quality

    def prepare():
        encoder = quality.cross().to(device)
        for i, path in enumerate(sorted(data.rglob("*.wav"))):
            if yaml == "tgcritic":
                torch.save(quality.features_of(path, encoder, device), folder / f"{i}.pt")
            else:
                np.save(folder / f"{i}.npy", phonation.features_of(path))

    return (seconds_of(prepare),)


def preparation(keys, device, sizes):
    for name in sizes:
        for task, yaml, title in (("pmsing", "pnet_released", "P-Net"), ("tgcritic", "tgcritic", "TG-Critic")):
            with tempfile.TemporaryDirectory() as scratch:
                place = corpus_folder(task, keys, SIZES[name]), Path(scratch)
                ours, baseline = (
                    alone(our_preparation, yaml, keys, *place),
                    alone(plain_preparation, yaml, device, *place),
                )
                yield f"{title} preparation, {name}", baseline, ours, False
