"""Reviews as a reviewer writes them."""

BLOCKER = {"severity": "blocking", "classification": "confirmed", "finding": "the score file is from another model"}


def review_file(workspace, *findings, name=None, **keys):
    return workspace.write(
        {"implementer": "model one", "reviewer": "model two", "findings": list(findings), **keys}, name
    )


def review(workspace, *findings, **keys):
    return workspace.run("review", review_file(workspace, *findings, **keys), "--json").json
