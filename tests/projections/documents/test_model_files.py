import pytest

from ledger.events.bodies.pins import ModelClaims, ModelFile, SourcePinned
from ledger.plan.plan import Candidate
from projections.documents.model_files import Checkpoint

SMALL = {"config.json": 1, "tokenizer.json": 2}


def pinned(files, engine="vllm", **claims):
    listed = [ModelFile(path=path, size=size) for path, size in files.items()]
    pin = SourcePinned.model_construct(files=listed, claims=ModelClaims(**claims))
    return Checkpoint(pin, Candidate(engine=engine, model="org/model"))


@pytest.mark.parametrize(
    ("files", "kind", "size"),
    [
        ({"model-1.safetensors": 100, "model-2.safetensors": 200}, "safetensors", 300),
        ({"model.safetensors": 100, "pytorch_model.bin": 110, "training_args.bin": 5}, "safetensors", 100),
        ({"model.safetensors": 100, "original/model.safetensors": 90, "onnx/model.onnx": 400}, "safetensors", 100),
        ({"model-1.safetensors": 100, "consolidated.safetensors": 101}, "safetensors", 100),
        ({"consolidated.safetensors": 101}, "safetensors", 101),
        ({"pytorch_model-1.bin": 100, "training_args.bin": 5, "tf_model.h5": 100}, "pt", 100),
        ({"m-Q4-00001-of-00002.gguf": 100, "m-Q4-00002-of-00002.gguf": 50}, "gguf", 150),
        ({"m-Q4.gguf": 100, "mmproj-f16.gguf": 7}, "gguf", 100),
        ({"m-Q4.gguf": 100, "m-Q8.gguf": 200}, "gguf", None),
        ({"m-Q4.gguf": 100, "Q8/m-Q8.gguf": 200}, "gguf", None),
        ({}, None, None),
    ],
)
def test_one_copy_of_the_weights_counts(files, kind, size):
    pin = pinned(files | SMALL)
    assert (pin.format, pin.weights_bytes, pin.download_bytes) == (kind, size, size and size + 3)


def test_llama_cpp_reads_the_gguf_file_and_not_what_it_was_made_from():
    pin = pinned({"model.safetensors": 200, "m-Q4.gguf": 60}, "llama.cpp", parameters=100, dtype="bfloat16")
    assert (pin.format, pin.weights_bytes, pin.dtype, pin.quantization) == ("gguf", 60, None, None)


@pytest.mark.parametrize(
    ("size", "claims", "quantization"),
    [
        (60, {"quantization": "awq"}, "awq"),
        (201, {"parameters": 100, "dtype": "bfloat16"}, "none"),
        (105, {"parameters": 100, "dtype": "bfloat16"}, None),
        (201, {"dtype": "bfloat16"}, None),
    ],
)
def test_a_config_that_names_no_quantization_does_not_show_that_there_is_none(size, claims, quantization):
    assert pinned({"model.safetensors": size}, **claims).quantization == quantization
