"""The CSV functions of `tf.io`."""

__all__: list[str] = []
