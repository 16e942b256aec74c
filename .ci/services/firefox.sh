# Debian's Firefox and conda-forge's geckodriver, which tests/server/test_firefox.py drives.

if ! command -v firefox-esr > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        firefox-esr fonts-liberation
fi
geckodriver="$CI_CACHE/geckodriver"
if [ ! -x "$geckodriver/bin/geckodriver" ]; then
    micromamba create --quiet --yes --prefix "$geckodriver" \
        --override-channels --channel conda-forge geckodriver
fi
export SHIFTMAP_TEST_GECKODRIVER="$geckodriver/bin/geckodriver"
