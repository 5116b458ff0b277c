"""What a drift probe asks of a server."""
