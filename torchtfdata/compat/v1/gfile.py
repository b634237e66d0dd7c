"""`tf.compat.v1.gfile`."""

from torchtfdata.compat.spelling import respelled
from torchtfdata.io import gfile

__all__ = [
    "Copy", "DeleteRecursively", "Exists", "FastGFile", "GFile", "Glob", "IsDirectory", "ListDirectory", "MakeDirs",
    "MkDir", "Open", "Remove", "Rename", "Stat", "Walk",
]  # fmt: skip

GFile = FastGFile = Open = gfile.GFile
Copy = respelled(gfile.copy, "oldpath newpath overwrite", oldpath="src", newpath="dst")
DeleteRecursively = respelled(gfile.rmtree, "dirname", dirname="path")
Exists = respelled(gfile.exists, "filename", filename="path")
Glob = respelled(gfile.glob, "filename", filename="pattern")
IsDirectory = respelled(gfile.isdir, "dirname", dirname="path")
ListDirectory = respelled(gfile.listdir, "dirname", dirname="path")
MakeDirs = respelled(gfile.makedirs, "dirname", dirname="path")
MkDir = respelled(gfile.mkdir, "dirname", dirname="path")
Remove = respelled(gfile.remove, "filename", filename="path")
Rename = respelled(gfile.rename, "oldname newname overwrite", oldname="src", newname="dst")
Stat = respelled(gfile.stat, "filename", filename="path")
Walk = respelled(gfile.walk, "top in_order", in_order="topdown")
