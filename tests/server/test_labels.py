import gzip

import shiftmap
from tests.labels.test_correction import BIASED, LABELS
from tests.server.test_mcp import called, local  # noqa: F401

DATA, TEXT = BIASED.write_csv(), LABELS.write_csv()
URL = "/api/v1/compare"


def test_labels_come_as_text_or_as_an_upload(client, local):  # noqa: F811
    expected = shiftmap.compare(BIASED, labels=LABELS, max_listed=3).to_dict()["labels"]
    body = {"data": DATA, "labels": TEXT, "maxListed": 3}
    files = {"file": ("r.csv", DATA), "labels": ("l.csv.gz", gzip.compress(TEXT.encode()))}
    replies = [
        client.post(URL, json=body).json(),
        client.post(URL, files=files, data={"maxListed": 3}).json(),
        called(local(), ("compare_runs", body))[0].structured_content,
    ]
    assert [reply["labels"] for reply in replies] == [expected] * 3


def test_a_request_cannot_name_a_file_of_labels(client, local, tmp_path):  # noqa: F811
    LABELS.write_csv(path := tmp_path / "labels.csv")
    body = {"data": DATA, "labels": str(path)}
    assert client.post(URL, json=body).is_client_error
    assert client.post(URL, data=body).is_client_error
    assert called(local(), ("compare_runs", body))[0].is_error
