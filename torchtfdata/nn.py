"""`tf.nn`: the filters, activations and statistics that input code uses. Losses belong to the model."""

from torchtfdata._ops.nn.activations import crelu, elu, gelu, leaky_relu, relu, relu6, selu, silu
from torchtfdata._ops.nn.activations import silu as swish
from torchtfdata._ops.nn.convolutions import (
    atrous_conv2d,
    conv1d,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv_transpose,
    convolution,
    depthwise_conv2d,
    separable_conv2d,
)
from torchtfdata._ops.nn.dropping import dropout
from torchtfdata._ops.nn.pooling import (
    avg_pool,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    dilation2d,
    erosion2d,
    max_pool,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    pool,
)
from torchtfdata._ops.nn.rearranging import depth_to_space, embedding_lookup, space_to_depth
from torchtfdata._ops.nn.statistics import (
    batch_normalization,
    bias_add,
    l2_loss,
    local_response_normalization,
    moments,
    weighted_moments,
)
from torchtfdata._ops.nn.statistics import local_response_normalization as lrn
from torchtfdata.math import (
    in_top_k,
    l2_normalize,
    log_softmax,
    sigmoid,
    softmax,
    softplus,
    softsign,
    tanh,
    top_k,
    zero_fraction,
)

__all__ = [
    "atrous_conv2d", "avg_pool", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_normalization", "bias_add", "conv1d",
    "conv2d", "conv2d_transpose", "conv3d", "conv_transpose", "convolution", "crelu", "depth_to_space",
    "depthwise_conv2d", "dilation2d", "dropout", "elu", "embedding_lookup", "erosion2d", "gelu", "in_top_k", "l2_loss",
    "l2_normalize", "leaky_relu", "local_response_normalization", "log_softmax", "lrn", "max_pool", "max_pool1d",
    "max_pool2d", "max_pool3d", "moments", "pool", "relu", "relu6", "selu", "separable_conv2d", "sigmoid", "silu",
    "softmax", "softplus", "softsign", "space_to_depth", "swish", "tanh", "top_k", "weighted_moments", "zero_fraction",
]  # fmt: skip
