"""Reviews as a reviewer writes them."""

BLOCKER = {"severity": "blocking", "classification": "confirmed", "finding": "the score file is from another model"}


def review_file(desk, *findings, name=None, **keys):
    return desk.write({"implementer": "model one", "reviewer": "model two", "findings": list(findings), **keys}, name)


def review(desk, *findings, **keys):
    return desk.run("review", review_file(desk, *findings, **keys), "--json").json
