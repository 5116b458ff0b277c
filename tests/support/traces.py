"""Walks projected documents back to the ledger, the way an outside auditor would."""

import json

from blake3 import blake3


def leaves(node, pointer=""):
    pairs = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    children = [(f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}", value) for key, value in pairs]
    for place, child in children:
        yield from leaves(child, place)
    if not children:
        yield pointer, node


def check_traces(workspace, folder):
    """Returns the pointers of the values that are called constant."""
    bodies, constants = {event["id"]: json.dumps(event["body"]) for event in workspace.events()}, []
    paths = [path for path in folder.rglob("*.json") if not path.name.endswith(".trace.json")]
    assert paths
    for path in paths:
        trace = json.loads(path.with_suffix(".trace.json").read_bytes())
        assert list(trace) == [pointer for pointer, _ in leaves(json.loads(path.read_bytes()))]
        for pointer, entry in trace.items():
            if entry == {"constant": True}:
                constants.append(pointer)
                continue
            stated = [bodies[event] for event in entry["events"]]
            assert entry["events"]
            assert "also" not in entry or trace[entry["also"]].keys() == {"events", "citations"}
            for citation in entry["citations"]:
                data = workspace.object_path(citation["object"]).read_bytes()
                assert citation["object"] == f"blake3:{blake3(data).hexdigest()}"
                assert any(citation["object"].removeprefix("blake3:") in body for body in stated)
                assert "pointer" in citation or 1 <= citation["line"] <= data.count(b"\n") + 1
    return constants
