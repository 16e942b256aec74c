from shiftmap.core.plan import repeated  # RENAMED
from shiftmap.scenarios.spec import design as _design  # RENAMED

second_round = _design.plan_second_round  # RENAMED
most_in_second_round = _design.count_most_follow_ups  # RENAMED
first_round = lambda prompts, design: repeated(prompts, design.first)  # noqa: E731  # RENAMED
