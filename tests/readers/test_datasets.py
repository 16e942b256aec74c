import json

import pytest

from shiftmap import Error, Policy
from shiftmap.readers.tables.datasets import read_dataset
from tests.readers.saving import FORMATS, column, read


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


@pytest.mark.parametrize("name", FORMATS)
def test_a_dataset_has_the_ids_of_its_results(name):
    rows = [{"Question": q, "Answer": a, "Category": "c"} for q, a in ("pé", "qy", "qz")]
    dataset = read_dataset(FORMATS[name](rows), Policy())
    [run] = read([row | {"output": "x"} for row in rows])
    assert dataset["item"].to_list() == column(run, "item")
    first = dataset.select("input", "expected", "tag:category", "column:Answer").row(0)
    assert first == ("p", "é", "c", "é")


def test_rows_are_one_item_only_if_they_ask_the_same():
    table = b"question,context\nWho?,a\nWho?,b\nWho?,a\n"
    assert read_dataset(table, Policy(), templated=True)["column:context"].to_list() == ["a", "b"]
    assert read_dataset(b"city,year\nRome,1\nOslo,1\n", Policy(), templated=True).height == 2
    assert read_dataset(b"id,input,output\n1,p,a\n1,p,b\n", Policy()).height == 1


def test_chat_messages_are_split():
    earlier = [("user", "Hi"), ("assistant", "Hello")]
    messages = chat(("system", "Be brief."), *earlier, ("user", [{"type": "text", "text": "2+2?"}]))
    rows = [{"messages": messages + chat(("assistant", "4"))}, {"messages": "[Plain] role"}]
    split, plain = (
        read_dataset(rows, Policy()).select("system", "history", "input", "expected").rows()
    )
    assert split == ("Be brief.", json.dumps(chat(*earlier)), "2+2?", "4")
    assert plain == (None, None, "[Plain] role", None)


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (b"city,answer\nRome,x\n", "no column for the input"),
        (b"prompt,question\np,q\n", "more than one column could be the input"),
        (b"id,input\n1,p\n2, \n", "row 3: the 'input' cell is blank"),
        (b"id,input\n1,p\n1,q\n", "row 3: the id '1' has a different input"),
        ([{"messages": chat(("user", [{"type": "image_url"}]))}], "cannot be sent"),
    ],
)
def test_what_cannot_be_asked_is_refused(source, named):
    with pytest.raises(Error, match=named):
        read_dataset(source, Policy())
