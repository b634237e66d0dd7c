"""The modules that pickles of earlier releases name, and where their classes and functions are now.

A public name needs no row. A private class that is part of a stored value, such as `StringArray`, needs one when it
moves: the samples of tests/names/test_pickles.py will say so.
"""

# A package of release f76db65, its present name, and the files that kept theirs.
_PACKAGES = (
    ("examples", "_records", "indexed reading writing"),
    ("image", "_ops.image", "augmenting boxes colour compression geometry intensity measures regions resizing"),
    ("image", "_ops.image", "suppression"),
    ("io", "_ops.io", "encodings features parsing pictures records sparse_serialization whole_files"),
    ("linalg", "_ops.linalg", "diagonals solving"),
    ("lookup", "_ops.lookup", "initializers static"),
    ("math", "_ops.math", "counting cumulative elementwise norms ordering products reductions segments"),
    ("math", "_ops.math", "special_functions"),
    ("nn", "_ops.nn", "activations convolutions dropping pooling rearranging statistics"),
    ("ops", "_ops.arrays", "assertions blocks branching casting creation encoding functions gathering joining kinds"),
    ("ops", "_ops.arrays", "loops padding printing scattering scopes shaping slicing tensor_array"),
    ("ragged", "_ops.ragged", "arrays construct crossing"),
    ("random", "_ops.random", "generator stateful stateless"),
    ("signal", "_ops.signal", "fourier framing spectra windows"),
    ("sparse", "_ops.sparse", "arithmetic crossing dense shaping"),
    ("strings", "_ops.strings", "conversion editing formatting hashing joining kernels regex scripts splitting"),
    ("strings", "_ops.strings", "unicode"),
    ("values", "_values", "arithmetic composite convert draws dtypes errors shapes sparse specs strings tensor"),
)
_FILES = {
    **{f"{old}.{file}": f"{new}.{file}" for old, new, files in _PACKAGES for file in files.split()},
    # Only steps on the way, which gain their submodules as attributes.
    **dict.fromkeys(("examples", "formats", "ops", "values"), "_names.old_pickles"),
    "config.devices": "_ops.runtime.devices",
    "data.csv_batches": "data.csv.batches",
    "data.csv_dataset": "data.csv.dataset",
    "data.legacy_iterators": "data.v1_iterators",
    "formats.record_index": "_formats.records.record_index",
    "image.legacy": "_ops.image.v1",
    "io.delimited": "_ops.csv.decoding",
    "values.ragged": "_values.ragged.tensor",
}

MODULES = {f"torchtfdata.{old}": f"torchtfdata.{new}" for old, new in _FILES.items()}
