"""What `evidence export` writes: tables of facts, and recipes that are ready to deploy."""
