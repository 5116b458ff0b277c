"""Operations that say what the evidence shows."""
