"""Putting one level of load on a server. That is done by a process of its own, so that nothing else delays it."""
