"""Bytes: durable file primitives and the content-addressed object store."""
