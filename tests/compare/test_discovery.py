"""Finding the groups that got worse, on simulated scores."""

import numpy as np
import polars as pl
import pytest

import shiftmap

WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in ("al", "en", "ix", "om") for c in "aeiou"]


def make_table(count=400, seed=0, noise=0.05, right=0.9):
    """Unchanged scores on inputs of made-up words."""
    rng = np.random.default_rng(seed)
    a = rng.random(count) < right
    redrawn = rng.random(count) < noise / (right * (1 - right) or 1)
    return pl.DataFrame(
        {
            "id": [f"q{number}" for number in range(count)],
            "input": [" ".join(words) for words in rng.choice(WORDS, (count, 10))],
            "score_a": a.astype(int),
            "score_b": np.where(redrawn, rng.random(count) < right, a).astype(int),
        }
    )


EVERY_TENTH = pl.int_range(pl.len()) % 10 == 0


def plant(table, where=EVERY_TENTH, **columns):
    """Give some rows new values, and make them go from right to wrong."""
    columns = {"score_a": 1, "score_b": 0} | columns
    return table.with_columns(
        pl.when(where).then(value).otherwise(name if name in table else None).alias(name)
        for name, value in columns.items()
    )


def with_word(table, word="refund", **options):
    return plant(table, input=pl.col("input") + f" {word}", **options)


def describe(table, **options):
    return [group.description for group in shiftmap.compare(table, **options).result.discovered]


def test_a_group_follows_the_verdict_in_every_format():
    report = shiftmap.compare(with_word(make_table(noise=0)))
    sentence = 'Inputs with "refund": 100% to 0% (40 items; every regression).'
    assert report.blocks()[1].text.startswith(sentence)
    for format in ("text", "markdown", "junit", "html"):
        assert "40 items; every regression" in report.render(format)
    [group] = report.to_dict()["discovered"]
    assert (group["items"], group["delta"], group["regressionShare"]) == (40, -1, 1)
    assert group["ids"] == [f"q{number}" for number in range(0, 400, 10)]
    assert group["pValue"] < 0.01
    [(facet, values)] = report.blocks()[1].link.items()
    linked = report.evidence.index.filter(pl.col(facet).is_in(values))
    assert linked["id"].to_list() == group["ids"]


def test_a_group_fails_a_build_only_when_required():
    table = make_table(1000, noise=0).with_columns(score_a=0, score_b=1)
    table = with_word(table)
    assert shiftmap.compare(table, gate=True).result.gate.exit_status == 0
    assert shiftmap.compare(table, require="discovered==0").result.gate.exit_status == 1
    assert shiftmap.compare(make_table(), require="discovered==0").result.gate.exit_status == 0
    off = shiftmap.compare(table, require="discovered==0", discover=False).result
    assert (off.discovered, off.gate.exit_status) == (None, 3)


@pytest.mark.parametrize(
    ("columns", "description"),
    [
        ({"expected": pl.lit("yes")}, 'items expecting "yes"'),
        ({"region": pl.lit("EU")}, 'items whose region is "EU"'),
        ({"input": pl.col("input") + "\n```\nx\n```"}, "inputs with code"),
        ({"input": pl.lit(None, pl.String)}, "blank inputs"),
        ({"input": pl.col("input") + " привет"}, "inputs in Cyrillic script"),
    ],
)
def test_the_plainest_description_is_chosen(columns, description):
    assert describe(plant(make_table(), **columns)) == [description]


def test_all_values_but_one_are_one_group():
    table = make_table(noise=0).with_columns(expected=pl.Series([*"abcd"] * 100))
    is_hit = (pl.col("expected") != "a") & (pl.int_range(400) % 3 > 0)
    assert describe(plant(table, is_hit)) == ['items expecting anything but "a"']


def test_a_named_slice_is_not_repeated():
    table = with_word(make_table(), region=pl.lit("EU"))
    assert describe(table, by="region") == []


def test_row_order_does_not_matter():
    table = with_word(make_table())
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    assert shiftmap.compare(table).result.discovered == shiftmap.compare(shuffled).result.discovered


ENGLISH = ["Where is my order?", "The invoice is wrong.", "How do I reset the password?"]
GERMAN = ["Wo bleibt meine Bestellung?", "Die Rechnung ist falsch.", "Wie ändere ich das Passwort?"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "prompt", ["", "You are a support agent. Answer this customer politely:\n"]
)
def test_a_language_is_named(prompt):
    def ask(questions):
        return pl.Series([f"{prompt}{questions[row % 3]} ({row})" for row in range(400)])

    table = plant(make_table().with_columns(input=ask(ENGLISH)), input=ask(GERMAN))
    [group] = shiftmap.compare(table).result.discovered
    assert (group.description, group.items) == ("inputs in German", 40)


@pytest.mark.parametrize(("word", "first"), [("退款", 0x4E00), ("คืนเงิน", 0xE01)])
def test_a_word_is_found_in_a_script_with_no_spaces(word, first):
    letters = np.random.default_rng(0).integers(first, first + 45, (2, 400, 10))
    before, after = (pl.Series(["".join(map(chr, row)) for row in half]) for half in letters)
    table = plant(make_table().with_columns(input=before + after), input=before + word + after)
    assert describe(table) == [f'inputs with "{word}"']


def test_a_phrase_is_found_whose_words_are_everywhere():
    table = make_table()
    table = plant(
        table.with_columns(input=pl.col("input") + " card gift"),
        input=table["input"] + " gift card",
    )
    assert describe(table) == ['inputs with "gift card"']


def test_numbers_are_cut():
    table = make_table().with_columns(age=pl.int_range(400) % 50 + 20)
    assert describe(plant(table, pl.col("age") > 64)) == ["items whose age is over 64"]


def test_turns_are_counted():
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    rows = plant(make_table()).to_dicts()
    for number, row in enumerate(rows):
        asked = {"role": "user", "content": row.pop("input")}
        row |= {"input": [*earlier * (number % 10 == 0), asked], "output_a": "x", "output_b": "x"}
    assert describe(rows) == ["conversations of over 1 turn"]


def test_messages_that_end_with_a_question_are_the_input_of_ready_scores():
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    rows = with_word(make_table()).to_dicts()
    for row in rows:
        row["messages"] = [*earlier, {"role": "user", "content": row.pop("input")}]
    assert describe(rows) == ['inputs with "refund"']
    [unscored] = shiftmap.read([{"id": row["id"], "messages": row["messages"]} for row in rows])
    assert unscored.trials["output"][0] == "Hello"


def test_only_the_words_that_both_prompts_have_count():
    table = with_word(make_table()).rename({"input": "input_a"})
    reworded = table.with_columns(input_b="Be brief. " + pl.col("input_a"))
    assert describe(reworded) == ['inputs with "refund"']
    assert describe(table.with_columns(input_b=pl.col("input_a").str.replace(" refund", ""))) == []


@pytest.mark.parametrize(
    "column",
    [
        pl.col("score_b").replace_strict({0: "x", 1: "y"}).alias("mark"),
        (pl.col("score_b") - pl.col("score_a")).cast(str).str.pad_end(3, "x").alias("status"),
        pl.when((pl.col("score_b") == 0) & ~EVERY_TENTH).then(pl.lit("x")).alias("judge_note"),
    ],
)
def test_a_column_that_is_an_outcome_is_not_searched(column):
    assert describe(make_table(noise=0.08).with_columns(column)) == []


def test_a_column_that_differs_between_versions_is_not_searched():
    table = plant(make_table(), region=pl.lit("EU"))
    a = table.select("id", "input", "region", score="score_a")
    b = table.select("id", "input", "region", score="score_b")
    assert len(shiftmap.compare(a, b).result.discovered) == 1
    assert shiftmap.compare(a, b.with_columns(region=pl.lit("US"))).result.discovered == []


def test_a_fall_in_one_cluster_is_one_observation():
    table = with_word(make_table()).with_columns(doc_id=pl.int_range(400) % 10)
    assert describe(table) == []
    assert describe(table, cluster="none") == ['items whose doc_id is "0"']


def test_the_direction_of_graded_scores_is_followed():
    table = with_word(make_table()).with_columns(pl.col("score_a", "score_b") * 3 + 1.5)
    [group] = shiftmap.compare(table).result.discovered
    assert (group.score_a, group.score_b) == (4.5, 1.5)
    assert describe(table, lower_is_better=True) == []


def test_failed_calls_are_left_out_and_unusable_data_is_not_searched():
    def fail(every):
        is_kept = pl.int_range(400) % every != 0
        return with_word(make_table()).with_columns(pl.when(is_kept).then(pl.col("score_b")))

    assert [group.items for group in shiftmap.compare(fail(200)).result.discovered] == [38]
    mostly_failed = fail(200).with_columns(pl.when(pl.int_range(400) < 150).then(pl.col("score_b")))
    assert shiftmap.compare(mostly_failed).result.discovered is None


def test_a_group_that_only_rose_less_is_not_reported():
    rose = make_table().with_columns(score_a=0, score_b=1)
    coin = pl.int_range(400) // 10 % 2
    assert describe(with_word(rose, score_a=coin, score_b=1 - coin)) == []


def test_a_group_that_had_more_to_lose_is_called_that():
    rng = np.random.default_rng(0)
    is_easy = np.arange(1000) % 3 == 0
    a = is_easy | (rng.random(1000) < 0.2)
    table = make_table(1000).with_columns(
        score_a=a, score_b=a & (rng.random(1000) < 0.5), level=np.where(is_easy, "easy", "hard")
    )
    assert "they had more to lose" in shiftmap.compare(table).blocks()[1].text
    assert not shiftmap.compare(with_word(make_table())).result.discovered[0].had_more_to_lose


def test_each_named_score_and_each_version_is_searched():
    table = with_word(make_table())
    two = table.rename({"score_a": "faithful_a", "score_b": "faithful_b"})
    two = two.with_columns(correct_a=1, correct_b=1)
    [group] = shiftmap.compare(two, scorer=["correct", "faithful"]).result.discovered
    assert (group.score, len(group.ids)) == ("faithful", 40)
    versions = [table.select("id", "input", score=name) for name in ("score_a", "score_b")]
    assert 'C: Inputs with "refund"' in str(shiftmap.compare(versions[0], *versions))


def test_a_sampled_search_describes_every_item():
    [group] = shiftmap.compare(with_word(make_table(25_000)), behaviour=False).result.discovered
    assert (group.description, group.items, len(group.ids)) == ('inputs with "refund"', 2500, 1000)


def test_an_embedder_finds_what_no_word_marks_and_is_asked_once():
    table = plant(make_table())
    fell, asked = set(table.filter(EVERY_TENTH)["input"]), []

    async def embed(texts):
        asked.extend(texts)
        return [[text in fell, text not in fell] for text in texts]

    a, b = (table.select("id", "input", score=name) for name in ("score_a", "score_b"))
    for pair in shiftmap.compare(a, b, b, embedder=embed).result.comparisons:
        assert [(group.kind, group.items) for group in pair.discovered] == [("topic", 40)]
    assert len(asked) == 400
    assert describe(table) == []
    with pytest.raises(shiftmap.Error, match="the embedder failed"):
        shiftmap.compare(table, embedder=lambda texts: [1])


def test_a_run_on_a_dataset_is_searched(tmp_path):
    dataset = with_word(make_table(100)).select("id", "input", expected=pl.lit("yes"))

    def old(prompt):
        return "yes"

    def new(prompt):
        return "no" if "refund" in prompt else "yes"

    report = shiftmap.run(dataset, [old, new], store=tmp_path / "store.db", progress=False)
    assert 'Inputs with "refund": 100% to 0% (10 items' in str(report)


@pytest.mark.parametrize("embedder", ["sim:good", lambda texts: [1]])
def test_a_bad_embedder_stops_a_run_before_any_call(embedder, tmp_path):
    dataset, asked = make_table(10).select("input", expected=pl.lit("yes")), []

    def model(prompt):
        asked.append(prompt)
        return "yes"

    with pytest.raises(shiftmap.Error, match="embedder"):
        shiftmap.run(dataset, [model, "sim:good"], embedder=embedder, store=tmp_path / "store.db")
    assert asked == []


@pytest.mark.heavy
@pytest.mark.parametrize(
    "design", ["plain", "repeats", "clusters", "even fall", "clusters fall", "few falls"]
)
def test_false_alarms_are_rare(design):
    """Some items are far noisier than others, and each cluster has a word and a luck of its own."""
    table, alarms = make_table(320), 0
    cluster = np.arange(320) // 8
    table = table.with_columns(input=pl.col("input") + " w" + pl.Series(cluster % 10).cast(str))
    for seed in range(100):
        rng = np.random.default_rng(seed)
        chances = [np.where(cluster % 10 < 3, 0.5, 0.95)] * 2
        rows = pl.concat([table] * 3) if design == "repeats" else table
        if design == "clusters":
            chances, rows = rng.beta(1, 0.5, (2, 40))[:, cluster], rows.with_columns(doc_id=cluster)
        if design == "even fall":
            chances = [0.95, 0.3]
        if design == "few falls":
            chances, rows = [1, 0.97], rows.with_columns(age=rng.integers(40, size=320))
        if design == "clusters fall":  # from the ceiling, so that every change is a fall
            chances = [1, rng.beta(1.6, 0.4, 40)[cluster]]
            rows = rows.with_columns(doc_id=cluster, age=rng.integers(40, size=320))
        a, b = ((rng.random((len(rows) // 320, 320)) < chance).ravel() for chance in chances)
        rows = rows.with_columns(score_a=a, score_b=b)
        alarms += bool(describe(rows, behaviour=False, max_listed=0))
    assert alarms <= 5


def test_english_inputs_on_another_subject_do_not_load_the_language_model(monkeypatch):
    monkeypatch.setattr("shiftmap.comparison.discovery.languages._load_model", pytest.fail)
    usual = "Please sort all books on the top shelf by their height " + pl.col("input")
    table = make_table(noise=0).with_columns(input=usual)
    table = plant(table, input="Where do you stand after step " + pl.col("id"))
    [description] = describe(table)
    assert "English" not in description


def test_a_group_that_only_contains_a_worse_slice_is_not_reported():
    row = pl.int_range(pl.len())
    is_legal, improves = row < 60, row >= 450
    table = make_table(600, noise=0, right=1).with_columns(
        category=pl.when(is_legal).then(pl.lit("legal")).otherwise(pl.lit("other")),
        input=pl.when(improves).then("input").otherwise(pl.col("input") + " please"),
        score_a=(~improves).cast(int),
    )
    assert describe(plant(table, is_legal)) == []


def test_bare_scores_cannot_meet_a_requirement_on_groups():
    table = plant(make_table()).drop("input")
    assert shiftmap.compare(table, require="discovered==0").exit_status == 3
