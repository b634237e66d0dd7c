"""Subclasses of `keras.Model` that only prepare data."""

import numpy as np


def case_models_with_their_own_call_in_a_map(tf, tmp):
    class Truncate(tf.keras.Model):
        def __init__(self, width):
            super().__init__()
            self.width = width

        def call(self, features, training=None, mask=None):
            return {**features, "dense": features["dense"][:, : self.width] * (2 if training else 1)}

    class Chain(tf.keras.Model):
        def __init__(self, steps):
            super().__init__(name="chain")
            self.steps, self.scale = steps, tf.keras.layers.Rescaling(0.5)

        def call(self, features, training=None):
            for step in self.steps:
                features = step(features, training=training)
            return self.scale(features["dense"]), features["id"]

    chain = Chain([Truncate(3), Truncate(2)])
    rows = tf.data.Dataset.from_tensor_slices({"dense": np.arange(32.0).reshape(8, 4), "id": np.arange(8)}).batch(2)
    return rows.map(chain), rows.map(lambda features: chain(features, training=True))


def case_a_model_casts_its_inputs(tf, tmp):
    class Same(tf.keras.Model):
        def call(self, x):
            return x

    wide = tf.constant([0.1], tf.float64)
    return Same()(wide), Same(dtype="float64")(wide), Same(autocast=False)(wide)
