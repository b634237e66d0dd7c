"""`tf.autograph`: hints for tracing, which have nothing to act on where functions simply run."""

from torchtfdata.autograph import experimental

__all__ = ["experimental", "set_verbosity"]


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Has no effect."""
