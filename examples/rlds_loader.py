"""A loader of robot episodes, written for TensorFlow. policy.py runs it unedited, with no TensorFlow."""

import tensorflow as tf
import tensorflow_addons as tfa
import tensorflow_datasets as tfds
from tensorflow_graphics.geometry.transformation import euler, quaternion

HORIZON, SIZE = 4, 32


def with_next_actions(episode):
    """Each step's picture, still a file, with the next actions. An action is a move and a quaternion."""
    steps = episode["steps"]
    move, turn = tf.split(steps["action"], [3, 4], axis=-1)
    actions = tf.concat([move, euler.from_quaternion(quaternion.normalize(turn))], axis=-1)
    length = tf.shape(actions)[0]
    ahead = tf.minimum(tf.range(length)[:, None] + tf.range(HORIZON), length - 1)
    return {"image": steps["observation"]["image"], "actions": tf.gather(actions, ahead)}


def augmented(step):
    image = tf.image.resize(tf.io.decode_jpeg(step["image"], channels=3), [SIZE, SIZE]) / 255
    image = tfa.image.rotate(image, tf.random.uniform([], -0.1, 0.1), "bilinear", "nearest")
    return {**step, "image": tf.image.random_brightness(image, 0.02)}


def make_batches(folder, batch_size):
    builder = tfds.builder_from_directory(folder)
    episodes = builder.as_dataset("train", shuffle_files=True, decoders={"steps": tfds.decode.SkipDecoding()})
    steps = episodes.repeat().map(with_next_actions).unbatch().shuffle(1000)
    return steps.map(augmented, num_parallel_calls=tf.data.AUTOTUNE).batch(batch_size).prefetch(tf.data.AUTOTUNE)
