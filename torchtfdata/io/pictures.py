"""The picture codecs of `tf.io`."""

__all__: list[str] = []
