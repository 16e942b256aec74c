"""Choosing among three or more versions. Every model here is simulated."""

import numpy as np
import polars as pl
import pytest

import shiftmap

ITEMS = 400


def version(name, wrong=0, cost=None, **columns):
    """Make a version's rows, of which the first `wrong` score 0."""
    scores = [int(item >= wrong) for item in range(ITEMS)]
    rows = {"id": range(ITEMS), "model": name, "score": scores, "cost": cost, **columns}
    return pl.DataFrame(rows).with_columns(pl.col("cost").cast(float))


def compare(*versions, **options):
    return shiftmap.compare(pl.concat(versions, how="diagonal_relaxed"), a="v1", **options)


def prose(report):
    return " ".join(str(report).split())


def test_the_cheapest_that_is_shown_no_worse_is_named():
    report = compare(
        version("v1", 80, 0.002, latency=1.0),
        version("v2", 40, 0.01, latency=2.0),
        version("v3", 41, 0.003, latency=0.5),
        version("v4", 41, None, latency=0.5),
    )
    ranking = report.to_dict()["ranking"]
    assert (ranking["best"], ranking["cheapest"], ranking["cheapestBy"]) == ("v2", "v3", "cost")
    assert [own["tiedWithBest"] for own in ranking["versions"]] == [False, True, True, True]
    assert "no worse than it (margin: 3 points) is v3. The cost of v4 is unknown." in prose(report)
    page = report.render("html")
    assert page.count('class="ring"') == 2 + 3  # v4 has a latency, but no cost
    assert "Mean latency, seconds" in page


def test_a_tie_is_not_shown_to_be_no_worse():
    noisy = [int(not 30 <= item < 75) for item in range(ITEMS)]
    report = compare(
        version("v1", 40, 0.01), version("v2", 0, 0.001, score=noisy), version("v3", 200, 0.001)
    )
    assert report.ranking.versions[1].tied_with_best
    assert report.ranking.cheapest == "v1"
    assert "No cheaper version is shown to be no worse" in prose(report)
    assert "v2 needs more items to tell" in prose(report)


def test_a_real_drop_within_the_margin_says_what_would_accept_it():
    parts = [
        pl.DataFrame({"id": range(2000), "model": f"v{number}", "cost": cost}).with_columns(
            score=(pl.col("id") >= wrong).cast(int)
        )
        for number, wrong, cost in ((1, 100, 0.01), (2, 120, 0.001), (3, 500, 0.002))
    ]
    assert "v2 is worse, by so little that `margin` would accept it." in prose(compare(*parts))
    assert compare(*parts, margin=3).ranking.cheapest == "v2"


def test_a_lower_score_can_be_the_best_and_latency_stands_in_for_cost():
    versions = [version(f"v{n}", wrong, latency=n) for n, wrong in ((1, 100), (2, 300), (3, 301))]
    ranking = compare(*versions, lower_is_better=True).ranking
    assert (ranking.best, ranking.cheapest, ranking.cheapest_by) == ("v3", "v2", "latency")


def test_failing_the_hard_items_does_not_win():
    errors = ["timeout" if item < 60 else None for item in range(ITEMS)]
    failing = version("v3", 0, 0.001, error=errors)
    ranking = compare(version("v1", 80, 0.01), version("v2", 78, 0.02), failing).ranking
    assert (ranking.best, ranking.cheapest, ranking.passed_over) == ("v2", "v1", ["v3"])


def test_a_version_that_is_worse_on_another_named_score_is_never_chosen():
    unfaithful = [int(item >= 100) for item in range(ITEMS)]
    report = compare(
        version("v1", 41, 0.01, faithful=1),
        version("v2", 40, 0.001, faithful=unfaithful),
        version("v3", 41, 0.002, faithful=unfaithful),
        scorer=["score", "faithful"],
    )
    assert (report.ranking.best, report.ranking.cheapest) == ("v2", "v1")
    assert "v2 is worse than v1 in faithful" in prose(report)


def test_clusters_that_only_the_baseline_names_still_count():
    baseline = version("v1", 120, doc_id=[f"d{item // 40}" for item in range(ITEMS)])
    parts = [own.drop("model") for own in (baseline, version("v2", 0), version("v3", 80))]
    assert shiftmap.compare(*parts).ranking.versions[2].tied_with_best
    assert not shiftmap.compare(*parts, cluster="none").ranking.versions[2].tied_with_best


def test_unusable_data_has_no_best():
    assert compare(*(version(f"v{n}", ITEMS, n) for n in (1, 2, 3))).ranking is None


def test_stored_runs_keep_their_cost_and_latency(tmp_path):
    dataset, store = tmp_path / "sums.csv", tmp_path / "store.db"
    dataset.write_text("input,expected\n" + "".join(f"{n}+1?,{n + 1}\n" for n in range(8)))
    prices = "accuracy=1,latency=0.002,input_price={0},output_price={0}"
    targets = [f"sim:m{price},{prices.format(price)}" for price in (30, 20, 10)]
    ran = shiftmap.run(dataset, targets, store=store)
    assert shiftmap.compare(1, 2, 3, store=store).ranking == ran.comparison.ranking
    pair = shiftmap.compare(1, 2, store=store)
    assert (pair.b.cost, pair.b.latency) == pytest.approx((ran.runs[1].cost / 8, 0.002))
    assert "for 1,000 calls; 0.002 s a call" in prose(pair)


def count_marked_together(runs, versions, clustered):
    generator, together = np.random.default_rng(versions), 0
    for _ in range(runs):
        ease, parts = generator.beta(3, 1.5, ITEMS), []
        for number in range(1, versions + 1):
            luck = np.repeat(generator.normal(0, 0.15 * clustered, ITEMS // 10), 10)
            extra = {"doc_id": [f"d{item // 10}" for item in range(ITEMS)]} if clustered else {}
            for _ in range(1 + clustered):
                scores = (generator.random(ITEMS) < ease + luck).astype(int)
                parts.append(version(f"v{number}", score=scores, **extra))
        ranking = compare(*parts, behaviour=False, discover=False, max_listed=0).ranking
        together += all(own.tied_with_best for own in ranking.versions)
    return together


@pytest.mark.heavy
@pytest.mark.parametrize(("versions", "clustered"), [(4, False), (3, True)])
def test_equal_versions_are_marked_together(versions, clustered):
    # At the 96.5% that is aimed for, fewer than 55 of 60 happens by chance under 2% of the time.
    assert count_marked_together(60, versions, clustered) >= 55
