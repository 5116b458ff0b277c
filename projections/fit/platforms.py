"""What vLLM settles by its device, its attention backend and its release, where the arguments leave it open."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

from projections.fit.allocator import VERSIONS, Layout, series
from projections.fit.arguments import Arguments
from projections.fit.model.layers import GDN, MAMBA2
from projections.fit.options import PACKED_BYTES, Options
from projections.fit.pages import Sizing

GPU_BLOCKS = (16, 32, 64, 128)
GPU_BATCHES = (2048, 8192, 16384)
"""The default of --max-num-batched-tokens: below 70 GiB or on an A100, below 160 GiB, and above that."""
_CPU_BATCH, _LOW_LATENCY_BATCH, _WHOLE_CONTEXT = 2048, 256, 2**31
_GPU_BLOCK, _SPARSE_BLOCK, _CPU_BLOCK, _CPU_LATENT_BLOCK = 16, 64, 128, 16
_LEAST_GPU_BLOCK, _LEAST_CPU_BLOCK, _MOST_FLASHINFER_BLOCK = 16, 32, 64

CHOOSE_THE_BACKEND = (
    *("attention_backend", "attention_config", "kv_cache_dtype", "block_size", "distributed_executor_backend"),
)
LatentFormat = Literal["as asked", "fp8", "fp8_ds_mla"]


class Device(NamedTuple):
    """What stays the same from one recipe to another."""

    is_cpu: bool
    default_batch: int
    """On a CPU, for each rank."""
    widens_states: bool = False
    """A CPU with AVX-512 BF16 keeps a recurrent state in float32."""
    is_older: bool = False
    """vLLM 0.29, as against 0.32."""


@dataclass(frozen=True)
class Platform:
    device: Device
    block_size: int
    window_block: int
    latent_format: LatentFormat = "as asked"
    can_overlap: bool = False
    """Whether it schedules the next batch while one runs, unless told not to."""

    def layout(self, options: Options) -> Layout:
        recurrent, device = options.model.recurrent, self.device
        is_mamba2 = recurrent is not None and recurrent.name == MAMBA2
        keeps_its_type = options.is_state_dtype_set and recurrent is not None and recurrent.name == GDN
        cached_states = 2 if is_mamba2 and not device.is_older else 1  # the later release adds a checkpoint
        sizing = Sizing(
            self.block_size,
            self.window_block,
            kv_bytes=1 if self.latent_format == "fp8" else options.kv_bytes,
            packed_bytes=PACKED_BYTES.get(options.kv_dtype) or PACKED_BYTES.get(self.latent_format),
            conv_bytes=options.conv_bytes,
            state_bytes=4 if device.widens_states and not keeps_its_type else options.state_bytes,
            states=1 + options.speculative + (cached_states if options.prefix_caching else 0) if recurrent else 0,
            in_flight=self.batches(options) * self.batch_tokens(options) if options.model.has_local_layers else 0,
            tensor_parallel=options.tensor_parallel,
            speculative=options.speculative,
            keeps_whole_context=options.keeps_whole_context,
        )
        return Layout.of(options.layers, sizing)

    def batch_tokens(self, options: Options) -> int:
        arguments = options.arguments
        if given := arguments.count("max_num_batched_tokens", most=_WHOLE_CONTEXT):
            return int(given.low)
        if arguments.value("enable_chunked_prefill") is False:
            return _WHOLE_CONTEXT
        default = self.device.default_batch * (options.tensor_parallel if self.device.is_cpu else 1)
        if _has_low_latency_experts(arguments):
            default = _LOW_LATENCY_BATCH
        return 2 * default if arguments.value("performance_mode") == "throughput" else default

    def batches(self, options: Options) -> int:
        """How many are in flight."""
        arguments = options.arguments
        asked = arguments.value("async_scheduling")
        if self.device.is_cpu or asked is False or arguments.value("speculative_config.method") in ("ngram", "suffix"):
            return 1
        return 2 if asked or self.can_overlap else 1

    def is_usual(self, options: Options) -> bool:
        """Whether it is what most backends of its kind of device would take."""
        model, given = options.model, given_block_size(options.arguments)
        usual = given or (_SPARSE_BLOCK if model.is_sparse else _GPU_BLOCK)
        if self.device.is_cpu:
            usual = _CPU_LATENT_BLOCK if model.is_latent else given or _CPU_BLOCK
        return self.block_size == usual and (self.device.is_older or self.window_block == usual)


def given_block_size(arguments: Arguments) -> int | None:
    given = arguments.count("block_size", most=2**20)
    return int(given.low) if given else None


def platforms_for(options: Options, version: str | None, batches: Sequence[int] = ()) -> list[Platform]:
    """All that the recipe might meet. `batches` are defaults that a log has shown."""
    release = series(version or "")
    is_older = [release == series(VERSIONS[0])] if release in map(series, VERSIONS) else [False, True]
    gpus = [Device(False, batch, False, older) for batch, older in product((*GPU_BATCHES, *batches), is_older)]
    cpus = [Device(True, *each) for each in product((_CPU_BATCH, *batches), (False, True), is_older)]
    return [
        platform for device in gpus + ([] if options.model.is_sparse else cpus) for platform in _on(device, options)
    ]


def narrowed(platforms: Sequence[Platform], is_wanted: Callable[[Platform], bool]) -> list[Platform]:
    """All of them, if none is wanted."""
    return list(filter(is_wanted, platforms)) or list(platforms)


def likeliest(platforms: Sequence[Platform], options: Options, on_a_cpu: bool) -> list[Platform]:
    """The usual ones for that kind of device, in the later release."""
    platforms = narrowed(platforms, lambda platform: platform.device.is_cpu == on_a_cpu)
    platforms = narrowed(platforms, lambda platform: not platform.device.is_older)
    return narrowed(platforms, lambda platform: platform.is_usual(options))


def _on(device: Device, options: Options) -> Iterator[Platform]:
    model, given = options.model, given_block_size(options.arguments)
    if not device.is_cpu:
        blocks = [given] if given else list(GPU_BLOCKS)
    else:
        blocks = [block for block in [given or _CPU_BLOCK] if block % _LEAST_CPU_BLOCK == 0]
        blocks += [_CPU_LATENT_BLOCK] if model.is_latent else []  # without AMX, whatever is given
    overlaps = [True, False] if options.arguments.value("distributed_executor_backend") == "ray" else [True]
    for block, latent_format, can_overlap in product(blocks, _latent_formats(options, device), overlaps):
        for window_block in _window_blocks(device, block) if model.has_local_layers else [block]:
            yield Platform(device, block, window_block, latent_format, can_overlap)


def _window_blocks(device: Device, block: int) -> list[int]:
    """The earlier release takes the least that the backend can, and the later one the most that is within the block."""
    if device.is_older:
        return [_LEAST_CPU_BLOCK if device.is_cpu else _LEAST_GPU_BLOCK]
    return [block] if device.is_cpu else sorted({block, min(block, _MOST_FLASHINFER_BLOCK)})


def _latent_formats(options: Options, device: Device) -> list[LatentFormat]:
    """FlashMLA packs an fp8 cache with scales and FlashInfer does not. On SM12x any cache is packed."""
    model, arguments = options.model, options.arguments
    backend = str(arguments.value("attention_backend") or arguments.value("attention_config.backend") or "").upper()
    if not model.is_sparse or options.kv_dtype in PACKED_BYTES:
        return ["as asked"]
    if backend.endswith("SM120"):
        return ["fp8_ds_mla"]
    quantised: list[LatentFormat] = ["fp8_ds_mla", "fp8"]
    if backend:
        quantised = ["fp8_ds_mla"] if backend == "FLASHMLA_SPARSE" else ["fp8"]
    if options.kv_bytes == 1:
        return quantised
    formats: list[LatentFormat] = ["as asked"]
    is_open = options.kv_dtype == "auto" or (options.kv_dtype, model.model_type) == ("bfloat16", "deepseek_v32")
    if is_open and model.model_type == "glm_moe_dsa" and not device.is_older:  # fp8 by default on SM10x
        formats += quantised
    return [*formats, "fp8_ds_mla"] if is_open and not backend and "fp8_ds_mla" not in formats else formats


def _has_low_latency_experts(arguments: Arguments) -> bool:
    is_batched = arguments.value("all2all_backend") in ("deepep_low_latency", "nixl_ep")
    is_spread = arguments.value("enable_expert_parallel") and arguments.value("data_parallel_size") not in (None, 1)
    return bool(is_batched and is_spread)
