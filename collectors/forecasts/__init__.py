"""The inputs and the recording of cache forecasts. The arithmetic is in projections/fit/."""
