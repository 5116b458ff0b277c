"""What a reviewer found."""
