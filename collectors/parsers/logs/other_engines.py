"""Engines whose logs are not read, so that a refusal can name them."""

from collectors.parsers.logs import authors


def named_in(head: str) -> str | None:
    """The engine that wrote this text, if it is one of these."""
    author = authors.author_of(head)
    return author if author in authors.UNREAD else None
