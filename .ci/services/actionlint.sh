# actionlint, with the shellcheck that it runs, for tests/test_pull_requests.py.
actionlint="$CI_CACHE/actionlint"
if [ ! -x "$actionlint/bin/actionlint" ]; then
    micromamba create --quiet --yes --prefix "$actionlint" \
        --override-channels --channel conda-forge actionlint shellcheck
fi
export SHIFTMAP_TEST_ACTIONLINT="$actionlint/bin/actionlint"
