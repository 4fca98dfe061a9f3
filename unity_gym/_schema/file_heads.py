"""The first bytes of the files that people mistake for a build, a demonstration or a model."""

LFS_POINTER_HEAD = b"version https://git-lfs"
BARRACUDA_HEAD = (16).to_bytes(8, "little")  # the version of its format
BARRACUDA_MODEL = (
    "a Barracuda model (.nn), which only Unity can run. unity_gym runs .onnx models: train it "
    "again with mlagents-learn 0.26 or later, which writes those."
)
