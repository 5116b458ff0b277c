"""What a model's config says about its cache. `architecture.py` is the way in."""
