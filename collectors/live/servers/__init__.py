"""The three ways to a server: a process, a container, or an address that already answers."""
