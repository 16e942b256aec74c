from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftmap.targets.failures import LONGEST_MESSAGE, StatusError, classify_error
from shiftmap.targets.redact import redact


def google_quota(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "34s"}]
    message = "You exceeded your current quota, please check your plan and billing details."
    return {"error": {"message": message, "details": details}}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, "Rate limit reached on tokens per min (TPM): Limit 30000", "throttled"),
        (429, google_quota("GenerateRequestsPerMinutePerProjectPerModel"), "throttled"),
        (429, google_quota("GenerateRequestsPerDayPerProjectPerModel"), "fatal"),
        (429, {"code": "insufficient_quota"}, "fatal"),
        (429, {"code": "credit_balance_exhausted"}, "fatal"),
        (429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, "fatal"),
        (429, "Request too large for gpt-4o on tokens per min", "rejected"),
        (400, "You have reached your specified API usage limits", "fatal"),
        (400, "API key not valid. Please pass a valid API key.", "fatal"),
        (400, "The provided model identifier is invalid.", "fatal"),
        (400, "The maximum tokens you requested exceeds the model limit of 4096.", "fatal"),
        (400, "This action doesn't support the model that you provided.", "fatal"),
        (400, "This model doesn't support system messages.", "fatal"),
        (400, "Invocation of model ID m with on-demand throughput isn\u2019t supported.", "fatal"),
        (400, "Malformed input request: #: extraneous key [top_k] is not permitted", "fatal"),
        (400, "Operation not allowed", "fatal"),
        (400, "invalid model ID", "fatal"),
        (400, "max_tokens: 21333 > 4096, which is the maximum allowed", "fatal"),
        (429, "Too many tokens per day, please wait before trying again.", "fatal"),
        (429, "Too many tokens, please wait before trying again.", "throttled"),
        (400, "Input is too long for requested model.", "rejected"),
        (400, "Too many input tokens. Max input tokens: 8192", "rejected"),
        (400, "Could not finish the message because max_tokens or model output", "rejected"),
        (400, "Unsupported value: 'temperature' does not support 0 with this model", "fatal"),
        (400, "max_tokens is too large: 99999. This model supports at most 16384", "fatal"),
        (400, "'max_tokens' is too large: 900. The maximum context length is 1024", "rejected"),
        (400, {"code": "context_length_exceeded"}, "rejected"),
        (400, {"code": "content_filter"}, "rejected"),
        (400, "messages: text content blocks must be non-empty", "rejected"),
        (422, {"detail": [{"msg": "too short", "input": {"temperature": 0}}]}, "rejected"),
        (403, "Your input was flagged by moderation", "rejected"),
        *[(status, "no", "fatal") for status in (301, 401, 402, 403, 404)],
        *[(status, "no", "transient") for status in (408, 409, 500, 502, 503, 504)],
        (529, "Overloaded", "throttled"),
    ],
)
def test_error_replies(status, body, kind):
    assert classify_error(StatusError(status, body)).failure == kind


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "2.5"}, 2.5),
        ({"retry-after": "1", "retry-after-ms": "250"}, 0.25),
        ({"x-ms-retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        *[({"retry-after": odd}, None) for odd in ("soon", "nan", "inf", "")],
    ],
)
def test_retry_after(headers, seconds):
    assert classify_error(StatusError(429, "", headers)).retry_after == seconds


def test_retry_after_as_a_date_or_in_the_body():
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert 3000 < classify_error(StatusError(503, "", {"retry-after": date})).retry_after <= 3600
    assert classify_error(StatusError(429, google_quota("PerMinute"))).retry_after == 34


@given(st.text("abcXYZ019-_+/=", min_size=8), st.integers(0, 2 * LONGEST_MESSAGE))
def test_no_part_of_a_key_survives_wherever_it_falls(key, offset):
    message = str(classify_error(StatusError(401, f"{'.' * offset}{key}\x1b[2J"), [key]))
    assert set(message.removeprefix("HTTP 401: ").partition("\\")[0]) <= set(".*…")
    assert len(message) <= LONGEST_MESSAGE + 1


def test_keys_that_we_were_not_given(monkeypatch):
    monkeypatch.setenv("OTHER_SERVICE_TOKEN", "from-the-environment")
    text = "from-the-environment sk-proj-****abcd https://u:pw@host/x?key=abc&b=1"
    assert redact(text) == "*** *** https://***@host/x?key=***&b=1"


def test_a_placeholder_key_does_not_mangle_words():
    assert redact("the latest key, test.", ["test"]) == "the latest key, ***."
