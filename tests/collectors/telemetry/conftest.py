from tests.services.docker_engine import docker_engine  # noqa: F401
from tests.services.nvml_stand_in import nvml_stand_in  # noqa: F401
