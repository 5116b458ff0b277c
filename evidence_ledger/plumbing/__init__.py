"""Operations on bare events and files, which judge nothing."""
