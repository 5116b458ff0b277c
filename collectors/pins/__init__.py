"""Pinning upstream sources: files in git, hub models, images, web pages and local model folders."""
