"""SRNet's layers. Each works alone, on channels-last tensors."""

from keras_srnet.layers.batch_norm import FusedBatchNormalization
from keras_srnet.layers.channel_shuffle import ChannelShuffle
from keras_srnet.layers.global_context import GlobalContext
from keras_srnet.layers.lateral_fusion import LateralFusion
from keras_srnet.layers.saliency_head import SaliencyHead
from keras_srnet.layers.sr_unit import SRUnit

__all__ = [
    "ChannelShuffle",
    "FusedBatchNormalization",
    "GlobalContext",
    "LateralFusion",
    "SRUnit",
    "SaliencyHead",
]
