import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"
HEAVY = os.environ.get("SHIFTMAP_HEAVY") == "1"

# No test may reach a real provider, a cloud metadata service or a telemetry endpoint.
for name in list(os.environ):
    if name.startswith(("OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "GOOGLE_", "GEMINI_")):
        del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    RAY_USAGE_STATS_ENABLED="0",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.heavy)
        if item.get_closest_marker("heavy") and not HEAVY:
            item.add_marker(pytest.mark.skip(reason="heavy: set SHIFTMAP_HEAVY=1, as CI does"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and outside formats that stands beside the checkout in CI."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def _own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIFTMAP_STORE", str(tmp_path / "store.db"))


def pytest_collection_finish():
    # Otherwise every full collection of garbage walks all the imported libraries and the tests.
    gc.freeze()
    gc.set_threshold(50_000)
