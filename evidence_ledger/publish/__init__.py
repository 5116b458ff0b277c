"""Operations that write for others to read, and that check what was received."""
