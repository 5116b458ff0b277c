"""The Merkle tree of RFC 6962, section 2.1.

A tree of n > 1 leaves splits at the largest power of two below n. Proofs list their hashes from the bottom up.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\0" + entry).digest()


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


@dataclass
class Frontier:
    """All that appending needs: the root of one full subtree for each set bit of the size, largest first."""

    size: int = 0
    nodes: list[bytes] = field(default_factory=list)

    def append(self, node: bytes, leaves: int = 1) -> None:
        """A leaf, or the root of a full subtree whose number of leaves divides the size."""
        carry = self.size // leaves
        while carry & 1:
            node = _parent(self.nodes.pop(), node)
            carry >>= 1
        self.nodes.append(node)
        self.size += leaves

    def extend(self, leaves: bytes) -> None:
        """Leaf hashes, one after another."""
        for at in range(0, len(leaves), 32):
            self.append(leaves[at : at + 32])

    def root(self) -> bytes:
        if not self.nodes:
            return sha256().digest()
        root = self.nodes[-1]
        for node in reversed(self.nodes[:-1]):
            root = _parent(node, root)
        return root

    def copy(self) -> "Frontier":
        return Frontier(self.size, list(self.nodes))

    def packed(self) -> str:
        return b"".join(self.nodes).hex()

    @classmethod
    def unpack(cls, size: int, packed: str) -> "Frontier":
        raw = bytes.fromhex(packed)
        if size < 0 or len(raw) != 32 * size.bit_count():
            raise ValueError(f"not the frontier of a tree of {size} leaves")
        return cls(size, [raw[at : at + 32] for at in range(0, len(raw), 32)])


def root_of(leaves: Iterable[bytes]) -> bytes:
    frontier = Frontier()
    for leaf in leaves:
        frontier.append(leaf)
    return frontier.root()


def subtree_root(level: list[bytes]) -> bytes:
    """`root_of` for a power of two of leaves, a level at a time, which is twice as quick."""
    while len(level) > 1:
        level = [sha256(b"\1" + left + right).digest() for left, right in zip(level[::2], level[1::2], strict=True)]
    return level[0]


def _split(size: int) -> int:
    return 1 << (size - 1).bit_length() - 1


def prove_inclusion(leaves: Sequence[bytes], index: int) -> list[bytes]:
    """O(n) hashes."""
    if not 0 <= index < len(leaves):
        raise ValueError(f"a tree of {len(leaves)} leaves has no leaf {index}")
    if len(leaves) == 1:
        return []
    half = _split(len(leaves))
    if index < half:
        return [*prove_inclusion(leaves[:half], index), root_of(leaves[half:])]
    return [*prove_inclusion(leaves[half:], index - half), root_of(leaves[:half])]


def check_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    """Whether `leaf` is at `index` in the tree with this size and root. O(log n) hashes."""
    if not 0 <= index < size or len(leaf) != 32:
        return False
    sides = _siblings_on_left(index, size - 1)
    if len(sides) != len(proof):
        return False
    for on_left, sibling in zip(sides, proof, strict=True):
        leaf = _parent(sibling, leaf) if on_left else _parent(leaf, sibling)
    return leaf == root


def prove_consistency(leaves: Sequence[bytes], old_size: int) -> list[bytes]:
    """O(n) hashes."""
    if not 0 < old_size <= len(leaves):
        raise ValueError(f"a tree of {len(leaves)} leaves has no earlier size {old_size}")
    proof: list[bytes] = []
    is_old_root = True
    while old_size < len(leaves):
        half = _split(len(leaves))
        if old_size <= half:
            proof.append(root_of(leaves[half:]))
            leaves = leaves[:half]
        else:
            proof.append(root_of(leaves[:half]))
            leaves, old_size, is_old_root = leaves[half:], old_size - half, False
    if not is_old_root:
        proof.append(root_of(leaves))
    return proof[::-1]


def check_consistency(old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    """Whether the old tree is a prefix of the new one. O(log n) hashes."""
    if not 0 < old_size <= size:
        return False
    if old_size == size:
        return not proof and old_root == root
    # Start from the last full subtree of the old tree. Where that is the whole old tree, the proof leaves it out.
    path = [old_root, *proof] if old_size.bit_count() == 1 else proof
    height = (old_size & -old_size).bit_length() - 1
    sides = _siblings_on_left((old_size - 1) >> height, (size - 1) >> height)
    if len(path) != len(sides) + 1:
        return False
    old = new = path[0]
    for on_left, sibling in zip(sides, path[1:], strict=True):
        if on_left:
            old, new = _parent(sibling, old), _parent(sibling, new)
        else:
            new = _parent(new, sibling)
    return old == old_root and new == root


def _siblings_on_left(node: int, last: int) -> list[bool]:
    """For each sibling on the way from a node to the root, whether it is the left child."""
    sides = []
    while last:
        if node & 1 or node < last:  # an even node at the right edge has no sibling, and moves up as it is
            sides.append(bool(node & 1))
        node, last = node >> 1, last >> 1
    return sides
