"""Reads calls as JSON lines, makes each in a new plugin under Extism itself, and prints what it gives."""

import json
import sys

from extism_sys import ffi, lib

for line in sys.stdin:
    call = json.loads(line)
    manifest = json.dumps({"wasm": [{"path": call["module"]}], "config": call["config"]}).encode()
    plugin = lib.extism_plugin_new(manifest, len(manifest), ffi.NULL, 0, True, ffi.new("char **"))
    assert plugin != ffi.NULL
    data = call["input"].encode()
    if lib.extism_plugin_call(plugin, call["function"].encode(), data, len(data)) == 0:
        output = ffi.buffer(lib.extism_plugin_output_data(plugin), lib.extism_plugin_output_length(plugin))
        print(json.dumps({"output": output[:].decode()}))
    else:
        print(json.dumps({"error": ffi.string(lib.extism_plugin_error(plugin)).decode()}))
