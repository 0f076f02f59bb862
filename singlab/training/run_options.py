"""SpeechBrain's run options. Those that work are keys in `RunKeys`; this says what to use in place of the others."""

# Options that may stand alone, as `--debug` does.
FLAGS = ("debug", "noprogressbar", "compile", "compile_using_fullgraph", "compile_using_dynamic_shape_tracing")

_TORCHRUN = "start the recipe with torchrun, which needs no further option"
_EACH_EPOCH = "a checkpoint is saved after each epoch; for TG-Critic, lower batches_per_epoch to save more often"
_NAN = "a NaN loss always stops the run, with its checkpoints intact; try --max_grad_norm=5 or a lower --lr"
_PROFILE = "run it with --debug under a profiler such as py-spy, or wrap fit_batch in torch.profiler in your own Brain"
INSTEAD = {
    **dict.fromkeys(("data_parallel_backend", "data_parallel_count", "distributed_backend"), _TORCHRUN),
    **dict.fromkeys(("distributed_launch", "find_unused_parameters", "local_rank"), _TORCHRUN),
    **dict.fromkeys(("jit", "jit_module_keys", "compile_module_keys"), "use --compile, which compiles the network"),
    **dict.fromkeys(("ckpt_interval_minutes", "ckpt_interval_steps"), _EACH_EPOCH),
    **dict.fromkeys(("skip_nonfinite_grads", "nonfinite_patience"), _NAN),
    **dict.fromkeys(("profile_training", "profile_warmup", "profile_steps"), _PROFILE),
    **dict.fromkeys(("tqdm_colored_bar", "tqdm_barcolor"), "the bar has no colours; use --noprogressbar to hide it"),
    "auto_mix_prec": "use --precision=fp16",
    "bfloat16_mix_prec": "use --precision=bf16",
    "debug_persistently": "use --debug alone, which always keeps its folder",
    "optimizer_step_limit": "use --number_of_epochs, or --debug for a few steps",
    "remove_vector_weight_decay": "set the parameter groups in init_optimizers of your own Brain",
    "log_config": "use train_logger in the YAML; progress goes to standard error",
    "param_file": "use the YAML as the first argument",
    "test_only": "use --test_only on the command line, with no value",
}


def refusal(key: str) -> str | None:
    """What to say about a run option of SpeechBrain's that singlab does not take."""
    return f"singlab does not take SpeechBrain's {key}: {INSTEAD[key]}" if key in INSTEAD else None
