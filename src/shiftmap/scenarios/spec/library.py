from shiftmap.scenarios.spec.scenario import list_shipped as shipped_names  # noqa: F401  # RENAMED
from shiftmap.scenarios.spec.scenario import load_shipped as shipped  # noqa: F401  # RENAMED
