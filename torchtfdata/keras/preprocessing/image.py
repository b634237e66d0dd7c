"""`tf.keras.preprocessing.image`."""

from torchtfdata.keras.layers.sizing import smart_resize
from torchtfdata.keras.utils.pictures import array_to_img, img_to_array, load_img, save_img

__all__ = ["array_to_img", "img_to_array", "load_img", "save_img", "smart_resize"]
