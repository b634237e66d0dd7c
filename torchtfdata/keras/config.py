"""`tf.keras.config`: Keras's defaults, which cannot be changed here."""

__all__ = ["backend", "epsilon", "floatx", "image_data_format"]


def backend() -> str:
    """The library whose functions and habits apply."""
    return "tensorflow"


def epsilon() -> float:
    """The small number that keeps divisions finite."""
    return 1e-7


def floatx() -> str:
    """The default float type."""
    return "float32"


def image_data_format() -> str:
    return "channels_last"
