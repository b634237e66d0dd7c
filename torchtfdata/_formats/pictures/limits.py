"""How large a picture file may say that it is."""

from torchtfdata._values.errors import InvalidArgumentError

# 512 MiB as 8-bit RGB, which is where TensorFlow stops too.
MAX_PIXELS = 2**29 // 3


def check_size(kind: str, height: int, width: int, frames: int = 1) -> None:
    """Refuses a header before memory is set aside for its pixels."""
    size = f"{height} rows of {width} pixels" + (f" in {frames} frames" if frames != 1 else "")
    if min(height, width, frames) <= 0:
        raise InvalidArgumentError(f"the {kind} picture is empty: its header declares {size}")
    if height * width * frames > MAX_PIXELS:
        raise InvalidArgumentError(f"the {kind} header declares {size}; the limit is {MAX_PIXELS:,} pixels in all")
