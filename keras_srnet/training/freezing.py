"""The graph that a run trains: the model's own variables, arranged for a fast step."""

from typing import Any

import keras
from keras import ops

from keras_srnet.backbones import vgg
from keras_srnet.backbones.mobilenet import is_hard_swish
from keras_srnet.backbones.rewiring import rewire
from keras_srnet.backend import Shape, Tensor
from keras_srnet.backend.kernels import hard_swish
from keras_srnet.keras_internals import all_layers
from keras_srnet.layers.transformer import transformer_stack
from keras_srnet.models.network import Network
from keras_srnet.models.srnet import SRNet
from keras_srnet.training.recipes import Recipe

_TRAINED_LEVELS = 3


class _FoldedConv(keras.layers.Layer):
    """A convolution and a batch norm with fixed statistics, as one convolution.

    Scaling the kernel costs far less than scaling the feature map, forwards and backwards.
    """

    def __init__(self, conv: keras.Layer, norm: keras.layers.BatchNormalization) -> None:
        super().__init__(dtype=conv.dtype_policy, name=f"{conv.name}_folded")
        self.conv, self.norm = conv, norm
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        scale = _value(norm.gamma) * ops.rsqrt(_value(norm.moving_variance) + norm.epsilon)
        shift = (_value(conv.bias) if conv.use_bias else 0) - _value(norm.moving_mean)
        depthwise = isinstance(conv, keras.layers.DepthwiseConv2D)
        per_output = conv.kernel.shape[2:] if depthwise else (-1,)
        kernel = _value(conv.kernel) * ops.reshape(scale, per_output)
        # oneDNN's bfloat16 gradient of a strided depthwise convolution is ten times slower.
        dtype = "float32" if depthwise and conv.strides != (1, 1) else self.compute_dtype
        outputs = (ops.depthwise_conv if depthwise else ops.conv)(
            ops.cast(inputs, dtype),
            ops.cast(kernel, dtype),
            strides=conv.strides,
            padding=conv.padding,
            dilation_rate=conv.dilation_rate,
        )
        outputs = outputs + ops.cast(_value(norm.beta) + shift * scale, dtype)
        return ops.cast(outputs, self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self.conv.compute_output_shape(input_shape)


class _SpreadConv(keras.layers.Layer):
    """SRNet-V's widely dilated convolution, as one matrix product with shifted copies of its input.

    TensorFlow would cut the map into many tiny ones, whose kernel gradient is slow on a CPU.
    """

    def __init__(self, conv: keras.layers.Conv2D) -> None:
        super().__init__(dtype=conv.dtype_policy, name=f"{conv.name}_spread")
        self.conv = conv
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        conv, step = self.conv, self.conv.dilation_rate[0]
        padded = ops.pad(inputs, [(0, 0), (step, step), (step, step), (0, 0)])
        shifts = slice(None, -2 * step), slice(step, -step), slice(2 * step, None)
        taps = ops.concatenate([padded[:, row, column] for row in shifts for column in shifts], -1)
        kernel = ops.reshape(ops.cast(conv.kernel, taps.dtype), (-1, conv.filters))
        return conv.activation(ops.matmul(taps, kernel) + ops.cast(conv.bias, taps.dtype))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self.conv.compute_output_shape(input_shape)


class _InInference(keras.layers.Layer):
    """Holds a layer in inference mode. Keras 3.13 overrides a graph's own `training=False`."""

    def __init__(self, layer: keras.Layer) -> None:
        super().__init__(autocast=False)
        self.layer = layer
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        return self.layer(inputs, training=False)

    def compute_output_spec(self, inputs: Tensor) -> Tensor:
        return self.layer.compute_output_spec(inputs)


class _HardSwish(keras.layers.Layer):
    def call(self, inputs: Tensor) -> Tensor:
        return hard_swish(inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


def training_graph(model: SRNet, recipe: Recipe, synchronize: bool) -> Network:
    """A model that shares `model`'s variables and trains those that the recipe says.

    The recipe alone decides that. It freezes variables, never layers, so `model` is saved with
    everything trainable.

    Args:
        model: The model to train.
        recipe: Its `backbone`, `fixed_statistics` and `weight_decay` apply here.
        synchronize: Whether batch norm takes its statistics over all replicas.
    """
    model.trainable = True
    backbone = model.backbone
    # Freezing is for pretrained features. It would leave a random backbone useless.
    if recipe.backbone == "frozen" or (recipe.backbone == "upper" and model.pretrained):
        backbone = _folded(model, freeze_all=recipe.backbone == "frozen")
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.synchronized = synchronize
    if recipe.weight_decay:
        for variable in model.trainable_weights:
            if variable.ndim > 1:
                variable.regularizer = keras.regularizers.L2(recipe.weight_decay / 2)
    graph = model.with_backbone(backbone)
    graph.inference_mode = recipe.fixed_statistics
    return graph


def _lower(backbone: keras.Model) -> list[keras.Layer]:
    """The first half of a transformer, or what comes before another backbone's last levels."""
    if stack := transformer_stack(backbone):
        return stack[: len(stack) // 2 + 1]
    if len(backbone.outputs) <= _TRAINED_LEVELS:
        return []
    lower = keras.Model(backbone.input, backbone.outputs[-_TRAINED_LEVELS - 1]).layers
    # A nested model may hold the upper levels too.
    return [layer for layer in lower if not isinstance(layer, keras.Model)]


def _folded(model: SRNet, freeze_all: bool) -> keras.Model:
    backbone = model.backbone
    is_vgg = str(model.architecture["backbone_variant"]).startswith(f"{vgg.VGG16.name}/")
    frozen = [w for part in ([backbone] if freeze_all else _lower(backbone)) for w in part.weights]
    made_by: dict[int, tuple[keras.Layer, Tensor, Tensor]] = {}

    def call(layer: keras.Layer, *args: Tensor, **kwargs: Any) -> Tensor:
        if isinstance(layer, keras.Model):
            return _InInference(layer)(args[0] if args else kwargs["inputs"])
        if isinstance(layer, keras.layers.BatchNormalization):
            if not (args and id(args[0]) in made_by and layer.scale and layer.center):
                return _InInference(layer)(args[0] if args else kwargs["inputs"])
            conv, inputs, _ = made_by[id(args[0])]
            if isinstance(conv, keras.layers.DepthwiseConv2D):
                # Their gradient is a third of a CPU step, for 3% of the weights.
                frozen.extend([conv.kernel, layer.gamma])
            return _FoldedConv(conv, layer)(inputs)
        if is_hard_swish(layer) and args:
            return _HardSwish(dtype=layer.dtype_policy)(*args)
        if is_vgg and layer.name == vgg.WIDE_CONV:
            return _SpreadConv(layer)(*args)
        outputs = layer(*args, **kwargs)
        is_conv = type(layer) in (keras.layers.Conv2D, keras.layers.DepthwiseConv2D)
        if is_conv and args and layer.activation is keras.activations.linear:
            made_by[id(outputs)] = layer, args[0], outputs
        return outputs

    folded = rewire(backbone, call)
    for variable in frozen:
        variable.trainable = False
    return folded


def _value(variable: keras.Variable) -> Tensor:
    value = ops.cast(variable, "float32")
    return value if variable.trainable else ops.stop_gradient(value)
