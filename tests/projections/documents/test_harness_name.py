import shlex

import pytest

from projections.documents.harness_name import harness_name


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/opt/tools/opencode run task", "opencode"),
        ("python3.12 -u clients/agent.py --turns 3", "agent.py"),
        ("python -m lm_eval --tasks gsm8k", "lm_eval"),
        ("python -c 'print(1)'", "python"),
        ("uv run --with httpx --python 3.12 python check.py", "check.py"),
        ("uvx lm-eval==0.4.9", "lm-eval"),
        ("npx -y @acme/agent@1.2 run", "agent"),
        ("conda run -n eval aider", "aider"),
        ("env A=1 timeout 60s nice -n 5 bash ./run.sh", "run.sh"),
        ("sh -c 'cd work && mkdir out; A=1 exec aider --yes'", "aider"),
        ("sh -c 'mkdir out; curl -s $OPENAI_BASE_URL/models -o out/m'", "curl"),
        ("sh -c 'curl -sO $URL/task; python solve.py'", "solve.py"),
        ("sh -c 'touch a; opencode run'", "opencode"),
        ("timeout -s KILL 600 opencode", "opencode"),
        ("uv run --env-file .env agent.py", "agent.py"),
        ("srun --nodelist gpu-07.corp.example python agent.py", "srun"),
        ("srun --nodelist=gpu-07.corp.example python agent.py", "agent.py"),
        ("python -s agent.py gpu-07", "agent.py"),
        ("srun -x gpu-07 python agent.py", "srun"),
        ("srun -q acme python agent.py", "srun"),
        ("uv run -s agent.py gpu-07", "uv"),
        ("uv run -n agent.py gpu-07", "uv"),
        ("sh -c 'time -p ./agent.sh gpu-07'", "agent.sh"),
        ("env -C /home/bob aider", "env"),
        ("env -u TEAM aider", "env"),
        ("bash -euo pipefail run.sh", "bash"),
        ("sudo -u bob aider", "sudo"),
        ("sh -c '$CLIENT --go'", "sh"),
        ("sh -c ''", "sh"),
    ],
)
def test_a_launcher_is_not_the_harness(command, name):
    assert harness_name(shlex.split(command)) == name
