"""The JSON Schemas of the documents and of the commands' `--json`, and what generates them."""
