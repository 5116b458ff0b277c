from tests.support.services.seaweed import seaweed  # noqa: F401
from tests.support.services.slurm import slurm, slurm_daemons  # noqa: F401
