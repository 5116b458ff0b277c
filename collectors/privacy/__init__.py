"""What must not be stored, and what a person should see before sharing a file."""
