"""`tf.compat.v1.train`."""

from torchtfdata import train as _current
from torchtfdata.compat.v1._graph.sessions import MonitoredSession, MonitoredTrainingSession, SingularMonitoredSession
from torchtfdata.io import match_filenames_once
from torchtfdata.train import *  # noqa: F403

__all__ = ["MonitoredSession", "MonitoredTrainingSession", "SingularMonitoredSession", "match_filenames_once"]
__all__ += _current.__all__
