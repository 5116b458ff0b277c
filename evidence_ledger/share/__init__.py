"""Operations for a ledger that several machines write or hold."""
