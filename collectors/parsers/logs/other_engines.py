"""Engines whose logs are not read, told by their own lines so that none is taken for another engine's."""

import re

_OWN_LINES = {
    "Ollama": re.compile(r"^time=\S+ level=[A-Z]+ source=\w+\.go:\d+ msg=", re.MULTILINE),
    "TensorRT-LLM": re.compile(r"^\[TensorRT-LLM\]", re.MULTILINE),
    "TGI": re.compile(r" text_generation_(?:launcher|router)\w*:"),
}


def named_in(head: str) -> str | None:
    """The engine that wrote this text, if it is one of these."""
    return next((name for name, own in _OWN_LINES.items() if own.search(head)), None)
