"""The modules that pickles of release f76db65 name, and where their classes are now."""

_VALUES = ("composite", "dtypes", "errors", "shapes", "sparse", "specs", "strings", "tensor")

MODULES = {
    f"torchtfdata.{old}": f"torchtfdata.{new}"
    for old, new in {
        "values": "_names.old_pickles",  # Only a step on the way, which gains the submodules as attributes.
        **{f"values.{name}": f"_values.{name}" for name in _VALUES},
        "values.ragged": "_values.ragged.tensor",
        "io.features": "_ops.io.features",
        "lookup.initializers": "_ops.lookup.initializers",
        "lookup.static": "_ops.lookup.static",
        "strings.kernels": "_ops.strings.kernels",
    }.items()
}
