"""What a live run asks of a server. A probe yields a record, and its facts are read from that record."""
