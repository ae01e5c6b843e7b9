"""A bare stdio server whose tools are in a file, and which answers a call with its arguments."""

import json
import os
import sys
from pathlib import Path


def result(method, params):
    if method == "initialize":
        info = {"name": "listed", "version": "1"}
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": json.loads(Path(sys.argv[1]).read_text())}
    said = {"arguments": params.get("arguments"), "pid": os.getpid(), "cwd": str(Path.cwd())}
    return {"content": [{"type": "text", "text": json.dumps(said)}]}


for line in sys.stdin:
    if "id" in (message := json.loads(line)) and '"ignore"' not in line:
        answer = result(message["method"], message.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": answer}), flush=True)
