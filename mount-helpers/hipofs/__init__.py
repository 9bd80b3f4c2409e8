"""Mounts HIPO files as a tree of columns. Reading them is left to numpy and the like.

with hipofs.mount("run_5038/", keep="REC::Particle") as root:
    px = numpy.load(root / "@all/REC_Particle/px.npy")
"""

from hipofs._launch import MountError, ReadError
from hipofs._mount import Mount, mount

__all__ = ["Mount", "MountError", "ReadError", "mount"]
