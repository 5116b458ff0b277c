"""A model as its cache sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pydantic import JsonValue

from projections.fit.intervals import Interval, UnresolvedError
from projections.fit.model.context import contexts_of
from projections.fit.model.layer_shapes import draft_layers_of, layers_of
from projections.fit.model.layers import Attention, Indexer, Latent, Layer, Recurrent
from projections.fit.model.quantisation import CheckpointCache, checkpoint_cache
from projections.fit.model.recognition import check_unread, recognise
from projections.fit.model.section import Section


@dataclass(frozen=True)
class Architecture:
    model_type: str
    unchecked: str | None
    """Its name, if its layers were inferred from its keys alone."""
    layers: Sequence[Layer]
    """Those with a cache of their own."""
    draft_layers: Sequence[Layer] | None
    """Of the model's own multi-token prediction (MTP). None where that is not modelled."""
    query_heads: int | None
    state_dtype: JsonValue
    checkpoint_cache: CheckpointCache | None
    is_quantised: bool
    context_limit: Interval
    default_context: Interval
    basis: Interval
    """Its status and sources are those of all that is read from the config."""

    @property
    def is_mistrals(self) -> bool:
        """Whether its files may include a params.json, which vLLM reads in place of config.json."""
        return self.model_type.startswith(("mistral", "ministral", "mixtral"))

    @cached_property
    def recurrent(self) -> Recurrent | None:
        return next((layer for layer in self.layers if isinstance(layer, Recurrent)), None)

    @cached_property
    def has_local_layers(self) -> bool:
        return any(isinstance(layer, Attention) and layer.is_local for layer in self.layers)

    @cached_property
    def is_latent(self) -> bool:
        return any(isinstance(layer, Latent) for layer in self.layers)

    @cached_property
    def is_sparse(self) -> bool:
        return any(isinstance(layer, Indexer) for layer in self.layers)


def architecture_of(
    config: Mapping[str, JsonValue], quant_config: Mapping[str, JsonValue] | None = None
) -> Architecture:
    """`quant_config` is the model's hf_quant_config.json. Raises UnresolvedError."""
    text, unchecked = recognise(config)
    try:
        return _read(config, quant_config, text, unchecked)
    except UnresolvedError as error:
        if unchecked is None or "the architecture" in str(error):
            raise
        raise UnresolvedError(f"the architecture {unchecked} is not modelled: {error}") from None


def _read(
    config: Mapping[str, JsonValue], quant_config: Mapping[str, JsonValue] | None, text: Section, unchecked: str | None
) -> Architecture:
    model_type, family = str(text.get("model_type")), text.family
    layers, draft_layers, query_heads = layers_of(text), draft_layers_of(text), text.optional("num_attention_heads")
    state_dtype = text.get(family.state_dtype_key) if family.state_dtype_key else None
    limit, default = contexts_of(text)
    check_unread(text, unchecked)
    basis = Interval.exactly(0, "assumed" if unchecked else "confirmed", text.sources())
    return Architecture(
        model_type,
        unchecked,
        layers,
        draft_layers,
        query_heads,
        state_dtype,
        checkpoint_cache(config, quant_config, is_latent="latent" in family.features),
        quant_config is not None or any(each.get("quantization_config") for each in (config, text.values)),
        replace(limit.at_best(basis.status), sources=basis.sources),
        replace(default, sources=basis.sources),
        basis,
    )
