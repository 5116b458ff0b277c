import pytest

from ledger.plan.hub_names import cache_paths, hub_identity

COMMIT = "a1" * 20


@pytest.mark.parametrize(
    ("model", "identity"),
    [
        ("Qwen/Qwen3-8B", ("Qwen/Qwen3-8B", None)),
        (f"/cache/models--org--a--b/snapshots/{COMMIT}/", ("org/a--b", COMMIT)),
        (f"models--gpt2/snapshots/{COMMIT}", ("gpt2", COMMIT)),
        (rf"C:\cache\models--org--a\snapshots\{COMMIT}\q4.gguf", ("org/a", COMMIT)),
        (f"/cache/models--org--a/snapshots/{COMMIT}0", (None, None)),
        (f"/cache/models--org--a/snapshots/{'b' * 64}", (None, None)),
        ("/models/org/a", (None, None)),
        ("q4.gguf", (None, None)),
        (7, (None, None)),
    ],
)
def test_what_a_name_or_a_path_stands_for(model, identity):
    assert hub_identity(model) == identity


def test_a_cache_path_has_its_cache_and_the_place_inside_the_snapshot():
    assert cache_paths(f"/hub/models--org--a/snapshots/{'b' * 64}/q4/") == [("/hub", "org/a", "b" * 64, "q4")]
