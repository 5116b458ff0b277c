"""A transparency log's parts: the Merkle tree, signed notes and checkpoints."""
