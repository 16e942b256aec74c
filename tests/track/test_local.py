"""The `local` extra, with its real models."""

import numpy as np
import pytest

from shiftmap.scorers.local import CRITERION_MODEL, entailment
from tests.track import criteria
from tests.track.conftest import direction, evaluate, replying

pytestmark = pytest.mark.heavy


def test_it_ranks_the_labelled_replies():
    aucs = [auc for auc, *_ in criteria.quality(entailment(CRITERION_MODEL).score).values()]
    assert min(aucs) > 0.75
    assert np.mean(aucs) > 0.9


def test_the_end_of_a_long_reply_is_read():
    filler = "The warehouse is open on weekdays and the van leaves at noon. " * 60
    score = entailment(CRITERION_MODEL).score
    offer = "I will refund the full amount to your card today."
    assert score("offers a refund", filler) < 0.5 < score("offers a refund", filler + offer)


def test_a_regression_is_found_with_no_judge():
    offers, declines = criteria.SAMPLE["offers a refund"]
    assertions = [{"type": "semantic", "criterion": "offers a refund"}]
    assert evaluate(replying(*offers), assertions, embedder="local").passed
    result = evaluate(replying(*declines[:4]), assertions, embedder="local")
    assert (direction(result), result.uq.grouped_by) == ("regression", "embedding")


def test_embeddings_join_paraphrases_but_not_opposites():
    replies = [
        "Your parcel has been delayed and will arrive on Friday.",
        "The package is running late, so expect delivery on Friday.",
        "You are eligible for a refund of the whole order.",
        "You are not eligible for a refund of the whole order.",
    ]
    result = evaluate(replying(*replies), embedder="local")
    assert [it.count for it in result.uq.modes] == [10, 5, 5]
