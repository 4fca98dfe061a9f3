"""`python -m unity_gym`, for when the `unity-gym` script is not on the path."""

from unity_gym._cli import app

app(prog_name="unity-gym")
