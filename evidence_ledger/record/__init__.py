"""Operations that put plans and evidence into a ledger."""
