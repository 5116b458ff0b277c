"""`verify --deep`: deriving again what was recorded, from the stored bytes."""
