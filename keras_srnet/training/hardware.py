"""Choosing devices and precision from what the machine has."""

import contextlib
import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import keras

PRECISIONS = ("float32", "mixed_float16", "mixed_bfloat16")


@dataclasses.dataclass(frozen=True)
class Devices:
    """Where a run computes.

    Attributes:
        strategy: A `tf.distribute` strategy, or None for one device.
        is_chief: Whether this process is the one that writes.
    """

    strategy: Any = None
    is_chief: bool = True

    @property
    def replicas(self) -> int:
        return 1 if self.strategy is None else self.strategy.num_replicas_in_sync

    def scope(self) -> contextlib.AbstractContextManager:
        return contextlib.nullcontext() if self.strategy is None else self.strategy.scope()

    def agree(self, value: int) -> bool:
        """Whether every worker passes the same value. It waits for all of them."""
        if self.strategy is None:
            return True
        import tensorflow as tf

        values = self.strategy.run(lambda: tf.constant([value], tf.int64))
        return bool((self.strategy.gather(values, axis=0).numpy() == value).all())


def find_devices() -> Devices:
    """The cluster in `TF_CONFIG`, else the current scope's devices, else every local GPU."""
    cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster")
    if keras.backend.backend() != "tensorflow":
        if cluster:
            raise ValueError("TF_CONFIG names a cluster, which needs KERAS_BACKEND=tensorflow.")
        return Devices()
    import tensorflow as tf

    if tf.distribute.has_strategy():
        strategy = tf.distribute.get_strategy()
    elif cluster:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    elif len(tf.config.list_logical_devices("GPU")) > 1:
        strategy = tf.distribute.MirroredStrategy()
    else:
        return Devices()
    return Devices(strategy, strategy.extended.should_checkpoint)


def best_precision() -> str:
    """The fastest policy that this machine has instructions for."""
    backend = keras.backend.backend()
    capability = None
    if backend == "tensorflow":
        import tensorflow as tf

        for gpu in tf.config.list_physical_devices("GPU")[:1]:
            details = tf.config.experimental.get_device_details(gpu)
            capability = details.get("compute_capability", (0,))[0]
    elif backend == "torch":
        import torch

        capability = torch.cuda.get_device_capability()[0] if torch.cuda.is_available() else None
    else:
        import jax

        # XLA computes bfloat16 in float32 on a CPU.
        capability = int(float(getattr(jax.devices()[0], "compute_capability", 0)))
    if capability is not None:
        return {7: "mixed_float16"}.get(
            capability, "mixed_bfloat16" if capability > 7 else "float32"
        )
    cpu = Path("/proc/cpuinfo")
    return "mixed_bfloat16" if cpu.exists() and "avx512_bf16" in cpu.read_text() else "float32"
