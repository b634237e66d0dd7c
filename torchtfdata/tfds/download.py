"""`tfds.download`: the settings that programs pass to `download_and_prepare`."""

from torchtfdata.tfds.declaring import DownloadConfig, DownloadManager, GenerateMode

__all__ = ["DownloadConfig", "DownloadManager", "GenerateMode"]
