"""Sampling the GPUs and the host while a server runs."""
