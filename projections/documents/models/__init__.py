"""The shape of each document that we write. Their JSON Schemas are generated from these models."""
