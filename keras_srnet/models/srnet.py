"""The SRNet model: any backbone, top-down fusion, saliency reasoning and a head."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from keras_srnet.layers import (
    FusedBatchNormalization,
    GlobalContext,
    LateralFusion,
    SaliencyHead,
    SRUnit,
)
from keras_srnet.layers.lateral_fusion import linear_conv
from keras_srnet.models.precision import retyped
from keras_srnet.models.saliency_model import SaliencyModel, working_size

# The entry of a weights file that says what its weights were trained in.
RECORD_KEY = "srnet_record"


@keras.saving.register_keras_serializable(package="keras_srnet")
class SRNet(SaliencyModel):
    """SRNet on any backbone, as a Functional model.

    It maps RGB images in 0..255 to float32 probabilities `(batch, height, width, 1)`.

    Args:
        backbone: A Functional model from those images to a list of feature maps, fine to
            coarse. It does its own normalisation.
        lateral_filters: Channels that each map is reduced to. Defaults to the last of the
            paper's `(64, 128, 256, 256, 256)`.
        fusion_filters: Channels after each fusion, fine to coarse: one fewer than there are
            maps. Defaults to `lateral_filters`, but at least 128.
        reasoning_filters: Channels of each reasoning stage.
        reasoning_units: SR-units in each stage. Zeros leave the reasoning out.
        dilation_rates: Of the first branch of each stage's units.
        groups: Of the units' 1×1 convolutions.
        fusion: If false, only the coarsest map is used.
        global_context: Whether a `GlobalContext` layer follows the coarsest map.
        image_size: The side that photos are resized to for this model. Defaults to that of
            a fixed, square input, else 320. Training at another square size records it here.
        backbone_variant: A label for what the backbone computes beyond its weights' shapes.
            Weights saved under one label are refused under another.
        dtype: The policy of the layers after the backbone.

    Example:

    ```python
    base = keras.applications.EfficientNetB0(include_top=False)
    taps = [base.get_layer(f"block{n}_add").output for n in ("2b", "3b", "5c", "6d")]
    model = SRNet(keras.Model(base.input, taps), image_size=256)
    ```
    """

    def __init__(
        self,
        backbone: keras.Model,
        *,
        lateral_filters: Sequence[int] | None = None,
        fusion_filters: Sequence[int] | None = None,
        reasoning_filters: Sequence[int] = (64, 48, 32),
        reasoning_units: Sequence[int] = (1, 1, 2),
        dilation_rates: Sequence[int] = (2, 2, 1),
        groups: int = 4,
        fusion: bool = True,
        global_context: bool = False,
        image_size: int | None = None,
        backbone_variant: str | None = None,
        dtype: Any = None,
        name: str = "srnet",
        trainable: bool | None = None,
    ) -> None:
        images = keras.Input(backbone.inputs[0].shape[1:], name="images")
        maps = keras.tree.flatten(backbone(images))
        if backbone_variant is None:  # The builders' own backbones need no check.
            _check_pyramid(backbone)
        if lateral_filters is None:
            lateral_filters = ([64] * len(maps) + [128, 256, 256, 256])[-len(maps) :]
        if fusion_filters is None:
            fusion_filters = [max(filters, 128) for filters in lateral_filters[:-1]]
        if not len(maps) == len(lateral_filters) == len(fusion_filters) + 1:
            raise ValueError(
                f"A backbone with {len(maps)} feature maps needs as many `lateral_filters`, and "
                f"one fewer `fusion_filters`. Received: {lateral_filters} and {fusion_filters}"
            )
        if not len(reasoning_filters) == len(reasoning_units) == len(dilation_rates):
            raise ValueError(
                "`reasoning_filters`, `reasoning_units` and `dilation_rates` need one entry a "
                f"stage. Received: {reasoning_filters}, {reasoning_units} and {dilation_rates}"
            )

        x = linear_conv(lateral_filters[-1], 1, dtype=dtype, name="top_conv")(maps[-1])
        x = FusedBatchNormalization(dtype=dtype, name="top_norm")(x)
        x = keras.layers.ReLU(dtype=dtype, name="top_relu")(x)
        if global_context:
            x = GlobalContext(lateral_filters[-1], dtype=dtype, name="global_context")(x)
        for level in reversed(range(len(maps) - 1) if fusion else ()):
            widths = fusion_filters[level], lateral_filters[level]
            x = LateralFusion(*widths, dtype=dtype, name=f"fusion{level + 1}")([maps[level], x])
        stages = zip(reasoning_filters, reasoning_units, dilation_rates, strict=True)
        for stage, (filters, units, rate) in enumerate(stages, 1):
            for unit in range(1, units + 1):
                unit_name = f"reasoning{stage}_unit{unit}"
                x = SRUnit(filters, rate, groups, dtype=dtype, name=unit_name)(x)
        saliency = SaliencyHead(name="saliency")([x, images])

        super().__init__(inputs=images, outputs=saliency, name=name, trainable=trainable)
        if dtype is not None:  # `compile` decides on loss scaling by the model's own policy.
            self.dtype_policy = dtype
        self.image_size = image_size or max(working_size(self))
        self._backbone_name = backbone.name
        # As text, because Keras wraps the lists and dicts that are set on a layer.
        self._architecture = json.dumps(
            {
                "backbone_variant": backbone_variant,
                "lateral_filters": list(lateral_filters),
                "fusion_filters": list(fusion_filters),
                "reasoning_filters": list(reasoning_filters),
                "reasoning_units": list(reasoning_units),
                "dilation_rates": list(dilation_rates),
                "groups": groups,
                "fusion": fusion,
                "global_context": global_context,
            }
        )

    @property
    def backbone(self) -> keras.Model:
        """The nested backbone. `model.backbone.trainable = False` freezes it."""
        return self.get_layer(self._backbone_name)

    @property
    def architecture(self) -> dict[str, Any]:
        """The arguments that decide what the weights mean."""
        return json.loads(self._architecture)

    def get_config(self) -> dict[str, Any]:
        # Precision and synchronisation belong to a run. A file must load on any back end.
        backbone = retyped(keras.saving.serialize_keras_object(self.backbone), "float32")
        return {
            **self.architecture,
            "backbone": backbone,
            "image_size": self.image_size,
            "dtype": "float32",
            "name": self.name,
            "frozen_layers": [path for path, layer in self._decoder() if not layer.trainable],
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "SRNet":
        config = dict(config)
        frozen = config.pop("frozen_layers")
        backbone = keras.saving.deserialize_keras_object(config.pop("backbone"), custom_objects)
        model = cls(backbone, **config)
        for path, layer in model._decoder():
            layer.trainable = path not in frozen
        return model

    def load_weights(self, *args: Any, **kwargs: Any) -> None:
        """As `keras.Model.load_weights`, but weights that are refused change nothing."""
        before, size = self.get_weights(), self.image_size
        try:
            super().load_weights(*args, **kwargs)
        except ValueError:
            self.set_weights(before)
            self.image_size = size
            raise

    def save_own_variables(self, store: Any) -> None:
        record = json.dumps({**self.architecture, "image_size": self.image_size})
        store[RECORD_KEY] = np.frombuffer(record.encode(), "uint8")

    def load_own_variables(self, store: Any) -> None:
        if RECORD_KEY not in store:
            raise ValueError("These weights were not saved from an SRNet.")
        record = json.loads(np.asarray(store[RECORD_KEY]).tobytes())
        self.check_record(record)
        self.image_size = record["image_size"]

    def check_record(self, record: dict[str, Any]) -> None:
        """Refuses weights that were trained in another architecture, even if their shapes fit."""
        for key, value in self.architecture.items():
            if record[key] != value:
                raise ValueError(
                    f"These weights are for {key}={record[key]!r}, but the model has "
                    f"{key}={value!r}. Give them to a builder with the options that made them, "
                    'or start from `weights="imagenet"`.'
                )

    def _decoder(self) -> Iterator[tuple[str, keras.Layer]]:
        """The layers after the backbone, each before its own sub-layers, with their paths."""
        for layer in self.layers:
            if layer is not self.backbone:
                yield layer.name, layer
                for inner in layer._flatten_layers(include_self=False):
                    yield f"{layer.name}/{inner.name}", inner


def _check_pyramid(backbone: keras.Model) -> None:
    probe = keras.KerasTensor((1, *(size or 256 for size in backbone.inputs[0].shape[1:])))
    shapes = [x.shape for x in keras.tree.flatten(backbone.compute_output_spec(probe))]
    heights = [shape[1] for shape in shapes if len(shape) == 4 and shape[1] is not None]
    if any(len(shape) != 4 for shape in shapes) or heights != sorted(heights, reverse=True):
        raise ValueError(
            "`backbone` must return rank-4 feature maps, fine to coarse. "
            f"Received: output shapes {shapes}"
        )
