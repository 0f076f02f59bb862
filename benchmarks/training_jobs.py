"""Preparation, epochs and validation: singlab's real recipes, and the plain loops on the same data."""

import math
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import Measure, Row, alone, forward_flops, in_new_process, steady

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


def leave_for_plain(recipe, folder):
    """The prepared recipe's examples, in memory as the plain loop wants them; and a P-Net, for AP-Net to start from."""
    import torch

    frontend, name = recipe.model.frontend.cpu(), recipe.settings.path.stem
    if recipe.model.task == "quality":
        songs = [(example.features(), example.label) for example in recipe.examples["train"]]
        whole = [(frontend.crop(f.cqt, f.voicing.level_db, 0, len(f.cqt)), f.song_vector, label) for f, label in songs]
        torch.save(
            [(torch.tensor(x), torch.tensor(vector), label) for x, vector, label in whole], folder / f"{name}.pt"
        )
        return

    def pairs(utterances):
        examples = [recipe.examples[utterance.id] for utterance in utterances]
        return [(frontend.normalise(torch.tensor(e.features())), torch.tensor(e.targets())) for e in examples]

    sets = {split: recipe.dataset.part(split) for split in ("train", "valid")} | {"target": getattr(recipe, "sung", [])}
    torch.save({split: pairs(own) for split, own in sets.items()}, folder / f"{name}.pt")
    recipe.model.save(folder / f"{name}_model", {"corpus": recipe.corpus} | recipe.provenance())


def our_epoch(yaml, keys, size, folder):
    own = {"synthetic_size": size, "number_of_epochs": PASSES, "output_folder": folder / yaml}
    if yaml == "apnet":
        own["pretrained"] = folder / "pnet_model"
    seconds = trained(recipe := make_recipe(yaml, keys, **own))
    if yaml == "pnet_lite":  # each of its weights serves once per frame
        frames = sum(sum(e.frames for e in copies) / len(copies) for copies in recipe.variants.values() if copies[1:])
        return seconds, 6 * recipe.parameters * frames
    leave_for_plain(recipe, folder)
    return (seconds,)


def our_validation(yaml, keys, size, folder):
    own = {"synthetic_size": size, "pretrained": folder / f"{yaml}_model", "output_folder": folder / "unused"}
    (recipe := make_recipe(yaml, keys, **own)).prepare()
    brain, batches = recipe.make_brain(recipe.plan()), recipe.loader("valid")
    return (steady((brain.validate(batches) for _ in range(PASSES)), PASSES),)


def plain_validation(yaml, device, folder):
    import torch
    from plain import phonation as plain

    torch.manual_seed(0)
    model, examples = plain.NETWORKS[yaml]().eval(), torch.load(folder / f"{yaml}.pt")["valid"]
    flops = forward_flops(model, torch.zeros(1, 512, 384)) / 512 * sum(len(targets) for _, targets in examples)
    return steady(plain.validations(model, examples, 16, device), PASSES), flops


def plain_epochs(yaml, device, precision, folder):
    """A generator that trains for an epoch each time that it is asked, and that epoch's FLOPs."""
    import torch
    from plain import phonation as plain

    torch.manual_seed(0)
    sets = torch.load(folder / f"{yaml}.pt")
    if yaml == "vd_rann":
        return plain_rann(sets["train"], device, precision), 0
    model = plain.NETWORKS["pnet" if yaml == "apnet" else yaml]()
    per_frame = forward_flops(model.eval(), torch.zeros(1, 512, 384)) / 512
    frames = {name: sum(len(targets) for _, targets in pairs) for name, pairs in sets.items()}
    if yaml == "apnet":  # both singers go forward and back, and only the encoder, half of the work, needs its gradients
        both = frames["train"] + frames["target"] * len(sets["train"]) / len(sets["target"])
        epochs = plain.adversarial_epochs(model.train(), sets["train"], sets["target"], 8, device, precision)
        return epochs, 2.5 * per_frame * both
    return plain.epochs(model.train(), sets["train"], 16, device, precision), 3 * per_frame * frames["train"]


def plain_rann(examples, device, precision):
    """VD-RANN's layers are stock already, so it is singlab's network in the plain loop."""
    import torch
    from plain import phonation as plain

    from singlab.segments import runs
    from singlab.sequences import Padding
    from singlab.training.settings import load_settings

    network = load_settings("vd_rann").build()["network"].to(device)
    optimizer = torch.optim.Adam(network.parameters())
    while True:
        for features, targets in plain.batches(examples, 16, device):
            spans = [[(a, b) for a, b, index in runs(row) if index > 0] for row in targets.cpu().numpy()]
            with plain.mixed(device, precision):
                found = network(features, Padding.of(features, (targets >= 0).sum(dim=1)), spans)
            plain.descend(plain.detection_loss(found.clamp(min=1e-7).log().transpose(1, 2), targets), optimizer)
        yield


def plain_epoch(*arguments):
    epochs, flops = plain_epochs(*arguments)
    return steady(epochs, PASSES - 1), flops


def in_both_precisions(job, yaml, keys, *arguments):
    """The plain job in fp32, and in singlab's precision."""
    found = {name: alone(job, yaml, keys["device"], name, *arguments) for name in {"fp32", keys["precision"]}}
    return {"plain": found["fp32"], "plain_mixed": found[keys["precision"]]}


def phonation(keys, sizes):
    titles = {"pnet": "P-Net", "pnet_released": "P-Net (authors' layout)", "apnet": "AP-Net"}
    for name in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            arguments, folder = (keys, SIZES[name], Path(scratch)), Path(scratch)
            baselines = {"smoothing_crnn": "Smoothing-CRNN", "vd_rann": "VD-RANN"} if name == "small" else {}
            for yaml, title in (titles | baselines).items():
                ours = alone(our_epoch, yaml, *arguments)
                yield Row(
                    f"{title} epoch, {name}",
                    ours=ours,
                    **(plain := in_both_precisions(plain_epoch, yaml, keys, folder)),
                )
                if yaml == "pnet":
                    ours = alone(our_epoch, "pnet_lite", *arguments)
                    yield Row(f"P-Net Lite epoch, against plain P-Net, {name}", ours=ours, **plain)
                if yaml.startswith("pnet"):
                    baseline = alone(plain_validation, yaml, keys["device"], folder)
                    yield Row(f"{title} validation, {name}", baseline, alone(our_validation, yaml, *arguments))


def critic_keys(folder):
    """For TG-Critic's own step, on few songs."""
    return {"synthetic_size": 0.075, "strategy": "one_step", "timbre_encoder": untrained_encoder(folder)}


def our_step(yaml, keys, batch_size, folder):
    own = {"number_of_epochs": PASSES, "batches_per_epoch": STEPS, "batch_size": batch_size}
    seconds = trained(recipe := make_recipe(yaml, keys, output_folder=folder / yaml, **own, **critic_keys(folder)))
    leave_for_plain(recipe, folder)
    return (seconds / STEPS,)


def plain_steps(yaml, device, precision, batch_size, folder):
    """A generator of steps, and one's FLOPs. The baselines are nearly stock, so theirs are singlab's networks."""
    import torch
    from plain import quality as plain

    from singlab.activations import ELU
    from singlab.training.settings import load_settings

    songs, model = torch.load(folder / f"{yaml}.pt"), plain.PlainCritic()
    if yaml != "tgcritic":
        model = load_settings(yaml).build()["network"]
        for layer in model.modules():  # in torch's default layout, with its own ELU
            if isinstance(layer, torch.nn.Conv2d) and layer.in_channels == 1:
                layer.register_forward_pre_hook(lambda _, x: x[0].clone(memory_format=torch.contiguous_format))
            if isinstance(layer, ELU):
                layer.forward = torch.nn.functional.elu
    flops = forward_flops(model, songs[0][0][None, :256], songs[0][1][None])
    return plain.steps(model, songs, batch_size, device, precision), 3 * flops * batch_size


def plain_step(*arguments):
    steps, flops = plain_steps(*arguments)
    return steady(steps, PASSES), flops


def quality(keys, sizes):
    titles = {"tgcritic": "TG-Critic", "nus20": "NUS20", "nus21": "NUS21", "kuaishou": "Bi-DenseNet"}
    for name in sizes:
        for yaml in titles if name == "small" else ["tgcritic"]:
            with tempfile.TemporaryDirectory() as scratch:
                batch_size, folder = 8 if name == "small" else 32, Path(scratch)
                ours = alone(our_step, yaml, keys, batch_size, folder)
                plain = in_both_precisions(plain_step, yaml, keys, batch_size, folder)
                yield Row(f"{titles[yaml]} step of {batch_size} crops", ours=ours, **plain)


def until_scored(yaml, keys, folder, f_score=None):
    """The seconds from an empty cache to the first epoch with that validation F-score, by default its own best."""
    from singlab.training.brain import BaseBrain

    ends, end_epoch = [], BaseBrain._end_epoch

    def timed(brain, epoch, scores):
        ends.append((time.perf_counter() - started, scores["f_score"]))
        end_epoch(brain, epoch, scores)

    data, BaseBrain._end_epoch = corpus_folder("pmsing", keys, 1.0), timed
    started = time.perf_counter()
    trained(
        make_recipe(
            yaml, keys | {"cache_folder": str(folder / yaml)}, data_folder=data, output_folder=folder / f"{yaml}_run"
        )
    )
    f_score = max(score for _, score in ends) if f_score is None else f_score
    return next((seconds for seconds, score in ends if score >= f_score), math.inf), f_score


def convergence(keys, sizes):
    """Here the baseline is singlab's own P-Net."""
    if "large" in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            slow, f_score = in_new_process(until_scored, "pnet", keys, Path(scratch))
            fast, _ = in_new_process(until_scored, "pnet_lite", keys, Path(scratch), f_score)
            yield Row(f"P-Net Lite to F = {f_score:.3f}, against singlab's P-Net", Measure(slow, 0), Measure(fast, 0))


def corpus_folder(task, keys, size):
    from importlib import import_module

    from singlab.io.cache import Cache

    cache = Cache(Path(keys.get("cache_folder", "cache")))
    return import_module(f"{task}.data.synthetic.corpus").synthetic_folder(cache, 0, size).resolve()
