import pytest

from collectors.reviews.classifications import classified
from ledger.errors import InputError
from tests.support.reviews import BLOCKER, packets, review, review_file
from tests.support.workspace import good_log

DOUBTFUL = [
    "plausible, now confirmed",
    "plausible until confirmed on the second run",
    "plausible until Monday, when it was reproduced",
    "plausible/confirmed",
    "plausible-but-seen-twice",
    "refuted in part",
    "refuted for one GPU; seen on two",
    "refuted by the log but not by the samples",
    "refuted? no",
    "refuted by the log for a. It stands for b",
    "refuted by the log - real for b",
    "refuted by the log for a",
    "refuted by the log for a and reproduced for b",
    "refuted by a and not by b",
    "refuted by run 1 while run 2 reproduces it",
    "refuted\nby mistake: it happens",
]


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("confirmed risk", "confirmed"),
        ("CONFIRMED, cause unknown", "confirmed"),
        ("confirmed, though it seems refuted", "confirmed"),
        ("plausible until a second run", "plausible"),
        ("Plausible (pending the full suite).", "plausible"),
        ("refuted by the log", "refuted"),
        ("refuted by run-2.log under 0.31.0.", "refuted"),
    ],
)
def test_the_first_word_is_the_class(words, meant):
    assert classified(words, could_block=True) == {"classification": meant, "classified_as": words}


def test_a_class_alone_needs_no_second_key():
    assert classified("Refuted", could_block=True) == {"classification": "refuted"}


@pytest.mark.parametrize("words", DOUBTFUL)
def test_words_that_may_take_the_class_back_are_refused_only_where_a_block_hangs_on_them(words):
    with pytest.raises(InputError, match="leaves open whether this blocking finding is confirmed"):
        classified(words, could_block=True)
    assert classified(words, could_block=False)["classified_as"] == words


@pytest.mark.parametrize("words", ["verified", "not refuted", "unconfirmed", "confirmedly", "**confirmed**", "?"])
def test_words_without_a_class_are_refused(words):
    with pytest.raises(InputError, match=r"must start with one of confirmed, plausible, refuted, and .* does not$"):
        classified(words, could_block=False)


def test_a_finding_that_is_confirmed_in_other_words_blocks(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    refused = workspace.refused("review", review_file(workspace, {**BLOCKER, "classification": DOUBTFUL[0]}))
    assert "findings.0.classification: 'plausible, now confirmed' leaves open" in refused
    assert review(workspace, {**BLOCKER, "classification": "Confirmed on one card"})["blocking"] == ["F1"]
    _, strict = packets(workspace)
    [finding] = strict["findings"]
    assert (finding["classification"], finding["classified_as"]) == ("confirmed", "Confirmed on one card")
    assert strict["recommendation"] == "blocked"
