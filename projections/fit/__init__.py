"""Whether a context fits vLLM's KV cache, worked out before a launch."""

from projections.fit.recorded import Measurement, RecordedForecast, forecast_of, modeled_facts

__all__ = ["Measurement", "RecordedForecast", "forecast_of", "modeled_facts"]
