"""One module for each place that an upstream pin is read from."""
