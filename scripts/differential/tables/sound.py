"""tf.signal and tf.audio."""

from inputs import COMPLEX, NUMBERS

PRECISE = ("float32", "float64")
WINDOWS = ("None", "tf.signal.hamming_window", "tf.signal.vorbis_window")


def signal(g, dtypes=PRECISE, rank=1, low=1, high=9):
    """Never empty: TensorFlow's transforms of nothing return uninitialised memory."""
    return g.tensor([*[2] * g.randint(0, 1), *(g.randint(low, high) for _ in range(rank))], dtypes)


def window(**options):
    return lambda g: f"{g.randint(1, 12)}{g.keywords(dtype='tf.float64', **options)}"


def frame(g):
    shape = g.shape(1)
    options = g.keywords(pad_end=True, pad_value=7, axis=g.randrange(-len(shape), len(shape)))
    return f"{g.value(shape, NUMBERS)}, {g.randint(1, 4)}, {g.randint(1, 4)}{options}"


def transform(dtypes, rank, sized=False):
    def generate(g):
        return signal(g, dtypes, rank, 2, 5) + g.keywords(fft_length=[g.randint(2, 7) for _ in range(rank)]) * sized

    return generate


def framing(g):
    return f"{g.randint(2, 8)}, {g.randint(1, 8)}{g.keywords(fft_length=g.randint(2, 12), window_fn=g.choice(WINDOWS))}"


def cosine(g):
    return signal(g, low=2) + g.keywords(type=g.randint(1, 4), n=g.randint(2, 9), norm="'ortho'")


def lapped(g):
    return g.keywords(window_fn=g.pick("None", "tf.signal.kaiser_bessel_derived_window"), norm="'ortho'")


def mel(g):
    return (
        f"{g.randint(1, 40)}, {g.pick(9, 65, 129)}, {g.pick(8000, 16000.0)}, {g.pick(0, 80.0)}, {g.pick(4000, 7600.0)}"
    )


def wav(g):
    return f"{g.tensor([g.randint(0, 6), g.randint(1, 3)], 'float32')} / {g.pick(3, 16384 * 4)}, {g.pick(1, 44100)}"


def decode_wav(g):
    contents = f"tf.audio.encode_wav({wav(g)}).numpy()[:{g.randint(0, 60) if g.rarely() else None}]"
    return contents + g.keywords(desired_channels=g.randint(-1, 4), desired_samples=g.randint(-1, 8))


RANKS = {"": 1, "2d": 2, "3d": 3}
TABLE = {
    "signal.hann_window": window(periodic=False),
    "signal.hamming_window": window(periodic=False),
    "signal.kaiser_window": window(beta=3.0),
    "signal.kaiser_bessel_derived_window": window(beta=3.0),
    "signal.vorbis_window": window(),
    "signal.frame": frame,
    "signal.overlap_and_add": lambda g: f"{signal(g, ('int32', *PRECISE), 2, high=5)}, {g.randint(1, 6)}",
    **{f"signal.{name}{end}": transform(COMPLEX, rank) for name in ("fft", "ifft") for end, rank in RANKS.items()},
    **{f"signal.rfft{end}": transform(PRECISE, rank, sized=True) for end, rank in RANKS.items()},
    **{f"signal.irfft{end}": transform(COMPLEX, rank, sized=True) for end, rank in RANKS.items()},
    "signal.fftshift": lambda g: g.value(g.shape(1), NUMBERS) + g.keywords(axes=g.pick(0, -1, [0])),
    "signal.ifftshift": lambda g: g.value(g.shape(1), NUMBERS) + g.keywords(axes=g.pick(0, -1, [0])),
    "signal.dct": cosine,
    "signal.idct": cosine,
    "signal.stft": lambda g: f"{signal(g, low=8, high=30)}, {framing(g)}{g.keywords(pad_end=True)}",
    "signal.inverse_stft": lambda g: f"{signal(g, COMPLEX, 2)}, {framing(g)}",
    "signal.inverse_stft_window_fn": lambda g: (
        f"=tf.signal.inverse_stft_window_fn({g.randint(1, 6)})({g.randint(2, 12)}, tf.float64)"
    ),
    "signal.mdct": lambda g: f"{signal(g, low=8, high=30)}, {g.pick(4, 8)}{lapped(g)}{g.keywords(pad_end=True)}",
    "signal.inverse_mdct": lambda g: g.tensor([g.randint(1, 4), g.pick(2, 4, 6)], PRECISE) + lapped(g),
    "signal.linear_to_mel_weight_matrix": mel,
    "signal.mfccs_from_log_mel_spectrograms": signal,
    "audio.encode_wav": wav,
    "audio.decode_wav": decode_wav,
}
TOLERANCE = {name: 1e-4 for name in TABLE if name.startswith("signal.") and not name.endswith("window")}
