# Debian's Chromium, which the browser tests drive. Playwright's own download is not needed.

if ! command -v chromium > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        chromium fonts-liberation
fi
