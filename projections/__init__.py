"""Claims out: pure functions from verified events to documents and their traces."""
