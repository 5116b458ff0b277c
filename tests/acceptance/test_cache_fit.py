"""`fit` on our own configs, against sums that follow vLLM's rules step by step."""

import pytest

from tests.support.campaigns import OWN, own_live_plan
from tests.support.fitting import DENSE
from tests.support.workspace import Workspace

# A layout is the config with its options, the tokens in a block, and the bytes in a pool block.
#
# hybrid.json takes 2 x 2 x 128 x 2 = 1,024 bytes for a token in an attention layer. A GDN layer's state is a
# convolution of (3 + k) x 3,072 x 2 bytes, with k speculative tokens, and 16 x 128 x 64 numbers. That is as much as 530
# tokens, or 554 with k = 4, or 274 in bfloat16, and a block is the next multiple of 16. The 2 attention layers make one
# group and the 6 GDN layers three. With the MTP layer a group has 3 layers, so the GDN layers make two, each with 1 + k
# states.
HYBRID = ("hybrid.json", 544, 2 * 544 * 1024)
SPECULATING = ("hybrid.json --speculative 4", 560, 3 * 560 * 1024)
HALF_STATE = ("hybrid.json --state-dtype bfloat16", 288, 2 * 288 * 1024)
# dense.json has 12 layers, each with keys and values for 4 heads that are 1,280 / 16 = 80 wide.
PLAIN = ("dense.json", 16, 12 * 16 * 2 * 4 * 80 * 2)
WIDE = ("dense.json --kv-dtype float32 --block-size 64", 64, 12 * 64 * 2 * 4 * 80 * 4)


@pytest.mark.parametrize(
    ("layout", "context", "cache", "request_blocks", "pool_blocks", "fits"),
    [
        # A size in GiB is rounded, so 0.5 is anything from 0.495 to 0.505.
        (HYBRID, 16384, "--kv-gib 0.5", 31 + 3, (477, 486), True),
        (HYBRID, 65536, "--kv-gib 0.5", 121 + 3, (477, 486), True),
        (SPECULATING, 16384, "--kv-gib 0.5", 30 + 2 * 5, (308, 315), True),
        (SPECULATING, 65536, "--kv-gib 0.1", 118 + 2 * 5, (59, 65), False),
        (HYBRID, 32768, "--kv-gib 0.07", 61 + 3, (62, 72), None),
        (HALF_STATE, 32768, "--kv-gib 0.07", 114 + 3, (118, 136), True),
        (PLAIN, 4096, "--kv-bytes 100000000", 256, (406, 406), True),
        # vLLM keeps one block back, so a request of 16 needs 17.
        (WIDE, 1000, "--kv-bytes 33423360", 16, (17, 17), True),
        (WIDE, 1000, "--kv-bytes 33423359", 16, (16, 16), False),
    ],
)
def test_a_recipe(tmp_path, layout, context, cache, request_blocks, pool_blocks, fits):
    arguments, block_tokens, pool_block_bytes = layout
    config, *options = f"{arguments} --context {context} {cache} --json".split()
    code = {True: 0, False: 1, None: 3}[fits]
    expected = {
        "block_tokens": block_tokens,
        "demand_bytes": request_blocks * pool_block_bytes,
        "tokens": [blocks * context // request_blocks for blocks in pool_blocks],
        "fits": fits,
    }
    found = Workspace(tmp_path).run("fit", "--config", OWN / "fit" / config, *options, code=code).json
    assert {key: found[key] for key in expected} == expected


def test_the_live_campaign_is_pruned_before_any_launch(workspace):
    workspace.run("plan", workspace.write(own_live_plan()))
    forecasts = workspace.run("fit", "--config", workspace.write(DENSE), "--prune", "--json", code=1).json["candidates"]
    assert (forecasts["starved"]["class"], workspace.verdict("starved")) == ("proven-infeasible", "pruned")
    assert (forecasts["smollm"]["fits"], workspace.verdict("smollm")) == (True, "incomplete")
