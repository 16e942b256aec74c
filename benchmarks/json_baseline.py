"""Parse logs with the standard library and do nothing else: the time for `compare` to beat."""

import gc
import json
import sys

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


def load(path):
    if path.endswith(".eval"):
        with zipfile.ZipFile(path) as archive:
            return [json.loads(archive.read(name)) for name in archive.namelist()]
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        return list(map(json.loads, file)) if path.endswith(".jsonl") else json.load(file)


if __name__ == "__main__":
    paths = sys.argv[1:]
    if paths[0] == "--no-gc":  # much of the time goes to the garbage collector
        gc.disable()
        del paths[0]
    for path in paths:
        load(path)
