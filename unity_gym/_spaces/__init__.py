"""Gymnasium spaces, each beside its conversion. No I/O."""

from unity_gym._spaces.actions import ActionFormat
from unity_gym._spaces.formats import Format, Formats
from unity_gym._spaces.observations import ObservationFormat
from unity_gym._spaces.pictures import camera_of, picture

__all__ = ["ActionFormat", "Format", "Formats", "ObservationFormat", "camera_of", "picture"]
