"""A simulated judge that takes no time, so that a benchmark shows only shiftmap's own."""

import json
import zlib


def judge(question):
    lot = zlib.crc32(question.encode()) % 10
    return json.dumps({"reason": "By lot.", "score": int(lot > 1), "winner": "tie"})
