"""A file of each kind that the role `gpu` takes, with its format."""

from tests.collectors.parsers.telemetry.test_nvidia_smi import CLEAN

GPU_FILES = [("nvidia-smi", CLEAN + "a remark between the rows\n")]
