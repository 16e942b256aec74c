# The newest Python that shiftmap is tried on; tests/test_install.py installs into it.
newest_python="$CI_CACHE/python-3.15"
if [ ! -x "$newest_python/bin/python" ]; then
    micromamba create -q -y -p "$newest_python" -c conda-forge python=3.15
fi
export SHIFTMAP_TEST_NEWEST_PYTHON="$newest_python/bin/python"
