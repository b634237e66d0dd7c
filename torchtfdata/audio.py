"""`tf.audio`: WAV files of 16-bit PCM samples."""

from torchtfdata._ops.io.sound import decode_wav, encode_wav

__all__ = ["decode_wav", "encode_wav"]
