"""A long CSV file or a detailed result costs no line of ours for each row or each token, but for a few tight loops."""

import io

import pytest

from benchmarks.result_files import GPUS, write_result, write_samples
from collectors.parsers import formats
from ledger.plan.sources import Source
from tests.support.growth import lines_executed

SAVED = {
    "as written": lambda text: text,
    "with CRLF": lambda text: text.replace("\n", "\r\n"),
    "with a header for each poll": lambda text: text.replace(" W\n", f" W\n{text.splitlines()[0]}\n", 300),
    "with a GPU lost and a cut": lambda text: text.replace(" 100 %", " [N/A]").replace("00 W\n", "00 W\nKilled\n", 1)[
        :-3
    ],
}


def lines_to_read(content, **source):
    return lines_executed(lambda: formats.read(io.BytesIO(content), Source(**source), None, "")).total()


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("scope", [{}, {"since": "2026-03-04T09:30:20", "zone": "Europe/Paris", "devices": [0, 1]}])
def test_a_row_of_samples_costs_a_few_lines(tmp_path, saved, scope):
    def cost(seconds):
        write_samples(tmp_path / "gpu.csv", seconds, has_units=True)
        return lines_to_read(SAVED[saved]((tmp_path / "gpu.csv").read_text()).encode(), format="nvidia-smi", **scope)

    assert cost(300) - cost(100) < 20 * 200 * GPUS  # weighing a row takes over 200


def test_a_token_of_a_detailed_result_costs_a_few_lines(tmp_path):
    write_result(tmp_path / "bench.json", 100)
    content = (tmp_path / "bench.json").read_bytes()
    assert lines_to_read(content, format="vllm-bench") < 15 * content.count(b", 0.0")
