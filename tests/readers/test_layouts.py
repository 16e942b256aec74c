"""Which column is which, and what each row means."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftmap import Policy
from shiftmap.core.schema import REQUIRED, SCORES, TRIALS
from shiftmap.readers.runs import read_text
from tests.readers.saving import codes, column, delimited, jsonl, read, refusal, values

LONG = "id,model,output\n1,x/gpt-4,a\n1,x/gpt-4o,b\n1,y/small,c\n"


def outputs(runs):
    return [column(run, "output") for run in runs]


def test_a_run_follows_the_schema():
    a, b = read(
        "id,input,expected,output_a,output_b,error_b,score_a,score_b,latency_ms_a,latency_b,"
        "tokens_a,cost_a,finish_reason_a,level\n"
        '1,q,x,,y,None,pass,FAIL,250,1.5s,"1,200",$0.01,max_tokens,hard\n'
        "2,r,x,x,partial,timeout,,1,n/a,2s,7,0.02,stop,easy\n"
    )
    assert dict(a.trials.drop("tag:level").schema).items() <= dict(TRIALS).items()
    assert set(REQUIRED) <= set(b.trials.columns)
    assert a.scores["score"].schema == SCORES
    assert (a.label, b.label, a.tags) == ("A", "B", ["level"])
    assert outputs([a, b]) == [["", None], ["y", None]]
    assert (column(a, "error"), column(b, "error")) == (
        [None, "the score is blank"],
        [None, "timeout"],
    )
    assert (values(a), values(b)) == ([1, None], [0, None])
    assert b.scores["score"]["passed"].to_list() == [False, None]
    assert (column(a, "latency"), column(b, "latency")) == ([0.25, None], [1.5, 2])
    measured = a.trials.select("output_tokens", "cost", "finish").row(0)
    assert measured == (1200, 0.01, "length")


@pytest.mark.parametrize(
    "header",
    [
        "Question,Target,Response A,Response B",
        "prompt,gold,old,new",
        "query,reference,baseline_completion,candidate_completion",
        "input,answer,prediction_v1,prediction_v2",
        "input,ref_answer,answer_a,answer_b",
        "input,label,output,output_b",
    ],
)
def test_common_names_are_recognised(header):
    a, b = read(f"{header}\nq,x,1,2\n")
    assert (column(a, "input"), column(a, "expected")) == (["q"], ["x"])
    assert outputs([a, b]) == [["1"], ["2"]]


def test_answer_is_whichever_of_the_two_is_missing():
    assert outputs(read("id,gold,answer\n1,x,y\n")) == [["y"]]
    assert column(read("id,answer,response\n1,x,y\n")[0], "expected") == ["x"]
    assert "could be the model's output or the expected" in refusal("id,question,answer\n1,q,x\n")


def test_the_choices_of_a_question_are_not_versions():
    assert outputs(read("id,A,B,C,answer,prediction\n1,p,q,r,A,B\n")) == [["B"]]


def test_a_column_that_cannot_be_told_is_asked_for():
    table = "id,prompt,gold,old,candidate_text\n1,q,x,y,z\n"
    assert "--column output_b=candidate_text" in refusal(table)
    assert outputs(read(table, columns={"output_b": "Candidate_Text"})) == [["y"], ["z"]]
    assert "expected=target or --column expected=gold" in refusal("gold,target,output\nx,y,z\n")
    named = "id,gold,level,gpt_response,claude_response\n1,x,2,y,z\n"
    assert "output_a=gpt_response --column output_b=claude_response" in refusal(named)
    assert "no role 'outptu'" in refusal(table, columns={"outptu": "old"})
    assert "no column 'nope'" in refusal(table, columns={"output_b": "nope"})
    assert codes(read("id,prompt,question,output\n1,p,q,x\n")[0]) == ["ambiguous_column"]


def test_versions_are_chosen_from_a_long_table():
    assert [run.label for run in read(LONG)] == ["x/gpt-4", "x/gpt-4o", "y/small"]
    assert outputs(read(LONG, a="SMALL", b="gpt-4")) == [["c"], ["a"]]
    assert outputs(read(LONG, a="gpt-4o")) == [["b"], ["a"], ["c"]]
    assert outputs(read(LONG, b="small")) == [["a"], ["c"]]
    assert "more than one version matches" in refusal(LONG, a="gpt")
    assert "x/gpt-4, x/gpt-4o, y/small" in refusal(LONG, b="large")


@pytest.mark.parametrize(
    ("first", "second", "a"),
    [("new", "old", "old"), ("Candidate", "Baseline", "Baseline"), ("p_v2", "p_v1", "p_v1"),
     ("old", "new", "old"), ("llama-2", "gpt-4.1", "llama-2")],
)  # fmt: skip
def test_the_older_version_is_a_wherever_its_rows_stand(first, second, a):
    table = f"id,version,output\n1,{first},x\n1,{second},y\n"
    assert read(table)[0].label == a
    assert read(table, a=first)[0].label == first


def test_the_version_column_is_the_one_that_varies():
    assert len(read("id,model,version,output\n1,m,v1,a\n1,m,v2,b\n")) == 2
    assert len(read("id,provider,model,output\n1,p,m,a\n1,p,n,b\n1,q,o,c\n")) == 3
    assert len(read("id,model,output\n1,routed-small,a\n2,routed-large,b\n")) == 1
    crossed = "id,model,version,output\n1,m,v1,a\n1,m,v2,b\n1,n,v1,c\n1,n,v2,d\n"
    assert "--column version=" in refusal(crossed)


def test_repeats_follow_the_run_column():
    [run] = read("id,run,output\n1,10,c\n2,9,x\n1,9,b\n1,2,a\n")
    assert column(run, "repeat") == [2, 0, 1, 0]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy")), min_size=1))
def test_every_row_is_one_trial_with_a_key_of_its_own(pairs):
    rows = [{"id": i, "arm": arm, "output": str(n)} for n, (i, arm) in enumerate(pairs)]
    runs = read(rows, columns={"version": "arm"})
    assert sorted(int(text) for run in runs for text in column(run, "output")) == list(
        range(len(rows))
    )
    for run in runs:
        numbers = run.trials.group_by("item").agg("repeat")["repeat"].to_list()
        assert all(repeats == list(range(len(repeats))) for repeats in numbers)


def test_one_id_with_two_inputs():
    table = "id,input,output_a,output_b\n1,p,a,b\n1,,a,b\n1,q,a,b\n"
    assert "row 4: the id '1' has a different input here than in row 2" in refusal(table)
    assert len(set(column(read(table, columns={"id": ""})[0], "item"))) == 3
    (a, _), kind = read_text(table, Policy())
    assert (kind, codes(a), column(a, "repeat")) == ("csv", ["conflicting_id"], [0, 1, 2])
    assert len(read("id,version,input,output\n1,v1,p,a\n1,v2,Please: p,b\n")) == 2


def test_text_tells_its_format():
    row = '{"id": 1, "output_a": "x", "output_b": "y"}'
    texts = [f"[{row}]", f"{row}\n{row}", row, "PAR1,output_a,output_b\n1,x,y"]
    assert [read_text(text, Policy())[1] for text in texts] == ["json", "jsonl", "jsonl", "csv"]


def test_a_record_that_lacks_a_side_is_no_trial_of_it():
    both = {"id": 1, "output_a": "x", "output_b": None}
    a, b = read(jsonl([both, {"id": 1, "output_a": "y"}, {"id": 2, "error_b": "timeout"}]))
    assert outputs([a, b]) == [["x", "y"], ["", None]]
    assert codes(b) == ["one_sided_rows"]


def repeated(blank, filler=""):
    return delimited(
        [
            {"id": item, "output_a": "x", "output_b": filler if blank(item, repeat) else "x"}
            for item in range(20)
            for repeat in range(3)
        ]
    )


def test_cells_of_spaces_fill_out_a_missing_run_as_empty_ones_do():
    _, b = read(repeated(lambda item, repeat: repeat == 2, filler="  "))
    assert (b.trials.height, codes(b)) == (40, ["fewer_repeats"])


def test_blank_repeats_are_answers_unless_a_whole_run_is_missing():
    _, b = read(repeated(lambda item, repeat: repeat == 2 or (item, repeat) == (0, 1)))
    assert (b.trials.height, column(b, "output").count(""), codes(b)) == (40, 1, ["fewer_repeats"])
    _, b = read(repeated(lambda item, repeat: repeat == item % 3))
    assert (b.trials.height, codes(b)) == (60, [])
    _, b = read(repeated(lambda item, repeat: repeat == 2 and item < 10))
    assert (b.trials.height, codes(b)) == (60, ["blank_repeats"])


def test_scores_alone_on_any_scale():
    a, b = read(
        "id,rating_old,rating_new,passed_a,passed_b\n1,1,4.5,yes,no\n2,0,５,no,no\n",
        scorer="Rating",
    )
    assert (values(a), values(b), a.has("output")) == ([1, 0], [4.5, 5], False)
    assert a.scores["Rating"]["passed"].count() == 0
    assert a.scores["passed"]["passed"].to_list() == [True, False]


def test_scores_that_cannot_be_used_are_named():
    assert "row 3: cannot read 'good'" in refusal("id,score\n1,1\n2,good\n")
    assert "--column score_b=NAME" in refusal("id,score_a,mine\n1,1,0\n")
    assert "every score is blank" in refusal("id,score_a,score_b\n1,,\n")
    assert "cannot read 'inf'" in refusal("id,score\n1,inf\n")
    assert "no scores called 'f1'" in refusal("id,score\n1,1\n", scorer="f1")


def test_a_number_about_the_question_is_not_taken_for_the_score():
    table = "id,expected,output,grade\n1,x,x,5\n"
    [run] = read(table)
    assert (run.info.scorer, codes(run)) == (None, ["unused_scores"])
    assert values(read(table, scorer="grade")[0]) == [5]


def test_a_blank_score_fails_no_call_that_is_rescored():
    [run] = read("id,expected,output,score\n1,x,x,\n2,x,,\n3,x,x,1\n", metric="exact")
    assert [error is not None for error in column(run, "error")] == [False, True, False]


def test_any_column_can_slice():
    table = "id,Category,Hard Level,expected,output\n1,c, 3 ,x,y\n"
    [run] = read(table, by=["hard_level", "EXPECTED"])
    assert run.info.slice_by == ("category",)
    assert (column(run, "tag:hard_level"), column(run, "tag:EXPECTED")) == (["3"], ["x"])
    assert "Hard Level" in refusal(table, by=["size"])


def test_ids_from_inputs_never_change():
    a, b = read('input,output\n"What is\r\n2+2? ",4\n', [{"prompt": "What is\n2+2?", "output": 4}])
    assert column(a, "item") == column(b, "item") == ["82ea288b69b99d00"]


def test_one_input_with_two_answers_is_two_items():
    [run] = read("input,expected,output\nPick,a,a\nPick,b,b\nPick,a,b\n")
    assert column(run, "repeat") == [0, 0, 1]


def test_two_files_are_never_paired_by_position_in_silence():
    assert "no ids or inputs in common" in refusal("score\n1\n0\n", "score\n0\n1\n")
    answers = "expected,output\nx,x\ny,y\n"
    assert "no ids or inputs in common" in refusal(answers, "expected,output\ny,x\nx,y\n")
    assert codes(read(answers, answers)[0]) == ["matched_by_position"]
    assert len(read(*read("score_a,score_b\n1,0\n"))) == 2


def test_a_file_with_ids_pairs_with_one_without():
    a, b = read("id,input,output\n1,p,a\n2,q,b\n", "input,output\nq,c\np,d\n")
    assert column(a, "item") == column(b, "item")[::-1]


def test_options_reach_the_right_one_of_two_files(tmp_path):
    for folder, text in (("old", "id,model,output\n1,m1,a\n"), ("new", "id,model,mine\n1,m2,b\n")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "out.csv").write_text(text)
    paths = tmp_path / "old/out.csv", tmp_path / "new/out.csv"
    assert "--column output_b=mine" in refusal(*paths)
    runs = read(*paths, columns={"output_b": "mine"})
    assert [run.label for run in runs] == ["out (old)", "out (new)"]
    assert outputs(read(*paths, columns={"output_b": "mine"}, a="m2")) == [["b"], ["a"]]


def test_two_files_of_the_same_versions():
    assert "each hold several versions" in refusal(LONG, LONG)
    assert outputs(read(LONG, LONG.replace(",c", ",d"), a="small")) == [["c"], ["d"]]


def test_a_third_column_of_outputs_is_not_dropped_in_silence():
    runs = read("id,expected,output_a,output_b,output_c\n1,x,x,y,z\n")
    assert (outputs(runs), codes(runs[0])) == ([["x"], ["y"]], ["third_version"])
