"""`tf.compat.v1`: TensorFlow 1's spellings, graphs and sessions. A name that did not change is the one in `tf`."""

from typing import TYPE_CHECKING, Any

from torchtfdata import __version__, compat, errors
from torchtfdata._ops import arrays as ops
from torchtfdata._ops.strings.splitting import string_split_v1
from torchtfdata._values import shapes
from torchtfdata.compat.aliasing import stand_for_the_package
from torchtfdata.compat.spelling import respelled
from torchtfdata.compat.v1 import (
    arrays,
    control_flow,
    data,
    debugging,
    gfile,
    image,
    io,
    linalg,
    logging,
    manip,
    math,
    nn,
    python_io,
    random,
    sets,
    sparse,
    spectral,
    strings,
    train,
)
from torchtfdata.compat.v1._graph import graphs, placeholders, sessions
from torchtfdata.data import iterators

__all__ = [
    "VERSION", "arg_max", "arg_min", "data", "debugging", "gfile", "image", "io", "linalg", "logging", "manip", "math",
    "nn", "python_io", "random", "sets", "sparse", "spectral", "string_split", "strings", "train",
]  # fmt: skip

VERSION = __version__
arg_max = respelled(math.argmax, "input dimension output_type name")
arg_min = respelled(math.argmin, "input dimension output_type name")
string_split = string_split_v1

# What stood at the top in TensorFlow 1, by where it is defined: NAME, or NAME=ITS_NAME_THERE.
_AT_THE_TOP = {
    arrays: " ".join(arrays.__all__),
    control_flow: " ".join(control_flow.__all__),
    graphs: """
        Graph GraphKeys add_to_collection disable_eager_execution disable_v2_behavior enable_eager_execution
        enable_v2_behavior get_collection get_default_graph get_default_session reset_default_graph
    """,
    shapes: "Dimension disable_v2_tensorshape enable_v2_tensorshape",
    placeholders: "placeholder placeholder_with_default sparse_placeholder",
    sessions: """
        ConfigProto GPUOptions=ConfigProto InteractiveSession Session initialize_all_tables=tables_initializer
        tables_initializer
    """,
    iterators: "SparseTensorValue",
    compat: "dimension_at_index dimension_value",
    errors: "OpError",
    io: """
        FixedLenFeature FixedLenSequenceFeature SparseFeature VarLenFeature decode_base64 decode_compressed
        decode_csv decode_json_example decode_raw deserialize_many_sparse encode_base64 matching_files parse_example
        parse_single_example parse_single_sequence_example parse_tensor read_file serialize_many_sparse
        serialize_sparse serialize_tensor write_file
    """,
    math: """
        accumulate_n angle argmax argmin bincount ceil confusion_matrix conj count_nonzero cumprod digamma
        div_no_nan=divide_no_nan erf erfc expm1 floor_div=floordiv floordiv floormod igamma igammac imag
        invert_permutation is_finite is_inf is_nan is_non_decreasing is_strictly_increasing lbeta lgamma log log1p
        log_sigmoid logical_xor mod polygamma real reciprocal reduce_all reduce_any reduce_logsumexp reduce_max
        reduce_mean reduce_min reduce_prod reduce_sum rint rsqrt segment_max segment_mean segment_min segment_prod
        segment_sum squared_difference unsorted_segment_max unsorted_segment_mean unsorted_segment_min
        unsorted_segment_prod unsorted_segment_sqrt_n unsorted_segment_sum zeta
    """,
    linalg: """
        cholesky cholesky_solve cross diag=tensor_diag diag_part=tensor_diag_part global_norm
        matrix_band_part=band_part matrix_determinant=det matrix_diag=diag matrix_diag_part=diag_part
        matrix_inverse=inv matrix_set_diag=set_diag matrix_solve=solve matrix_solve_ls=lstsq matrix_transpose
        matrix_triangular_solve=triangular_solve norm qr self_adjoint_eig=eigh self_adjoint_eigvals=eigvalsh svd
        trace
    """,
    debugging: """
        assert_equal assert_greater assert_greater_equal assert_integer assert_less assert_less_equal assert_near
        assert_negative assert_non_negative assert_non_positive assert_none_equal assert_positive
        assert_proper_iterable assert_rank assert_rank_at_least assert_rank_in assert_same_float_dtype assert_scalar
        assert_type check_numerics is_numeric_tensor verify_tensor_all_finite=assert_all_finite
    """,
    image: "extract_image_patches random_crop",
    nn: "depth_to_space space_to_depth",
    manip: "batch_to_space_nd",
    spectral: "fft fft2d fft3d ifft ifft2d ifft3d",
    random: """
        multinomial random_gamma=gamma random_normal=normal random_poisson=poisson random_shuffle=shuffle
        random_uniform=uniform set_random_seed truncated_normal
    """,
    strings: """
        reduce_join regex_replace string_join=join string_strip=strip string_to_hash_bucket=to_hash_bucket
        string_to_hash_bucket_fast=to_hash_bucket_fast string_to_hash_bucket_strong=to_hash_bucket_strong
        string_to_number=to_number substr
    """,
    sparse: """
        sparse_add=add sparse_concat=concat sparse_fill_empty_rows=fill_empty_rows sparse_maximum=maximum
        sparse_merge=merge sparse_minimum=minimum sparse_reduce_max=reduce_max
        sparse_reduce_max_sparse=reduce_max_sparse sparse_reduce_sum=reduce_sum
        sparse_reduce_sum_sparse=reduce_sum_sparse sparse_reorder=reorder sparse_reset_shape=reset_shape
        sparse_reshape=reshape sparse_retain=retain sparse_segment_mean=segment_mean
        sparse_segment_sqrt_n=segment_sqrt_n sparse_segment_sum=segment_sum sparse_slice=slice
        sparse_softmax=softmax sparse_split=split sparse_to_indicator=to_indicator sparse_transpose=transpose
        sparse_tensor_dense_matmul=sparse_dense_matmul sparse_tensor_to_dense=to_dense
    """,
    ops: """
        lin_space=linspace reverse_v2=reverse tensor_scatter_add=tensor_scatter_nd_add
        tensor_scatter_sub=tensor_scatter_nd_sub tensor_scatter_update=tensor_scatter_nd_update where_v2=where
    """,
}
for _home, _names in _AT_THE_TOP.items():
    for _entry in _names.split():
        _name, _, _there = _entry.partition("=")
        globals()[_name] = getattr(_home, _there or _name)
        __all__.append(_name)

stand_for_the_package(__name__)

if TYPE_CHECKING:  # Editors cannot follow the table, nor tell which of `tf`'s signatures still hold.

    def __getattr__(name: str) -> Any: ...
