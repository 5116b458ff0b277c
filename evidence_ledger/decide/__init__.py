"""Operations that record a decision or a correction."""
