"""Runs requests through the C++ loader that TF Serving uses, with no Python TensorFlow.

serving_loader.py SAVED_MODEL REQUESTS RESPONSES. A request is `(feed, fetch, files)`, and its
response is a list of files or an error's text.
"""

import ctypes
import importlib.util
import pickle
import sys
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

TF_STRING, STRING_SIZE = 7, 24
folder = Path(importlib.util.find_spec("tensorflow").origin).parent
library = ctypes.CDLL(str(folder / "libtensorflow_cc.so.2"))


class Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


def call(name, *arguments, returns=c_void_p):
    function = getattr(library, name)
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


def output(name):
    operation, index = name.split(":")
    return Output(call("TF_GraphOperationByName", graph, operation.encode()), int(index))


def strings(tensor, count):
    start = call("TF_TensorData", tensor).value
    return [c_void_p(start + index * STRING_SIZE) for index in range(count)]


def error():
    failed = call("TF_GetCode", status, returns=c_int)
    return failed and call("TF_Message", status, returns=c_char_p).decode(errors="replace")


def run(feed, fetch, files):
    count, result = len(files), c_void_p()
    size = c_size_t(count * STRING_SIZE)
    tensor = call("TF_AllocateTensor", TF_STRING, byref(c_int64(count)), 1, size)
    for string, data in zip(strings(tensor, count), files, strict=True):
        call("TF_StringInit", string)
        call("TF_StringCopy", string, data, c_size_t(len(data)))
    feeds, fetches = (
        (byref(output(feed)), byref(tensor), 1),
        (byref(output(fetch)), byref(result), 1),
    )
    call("TF_SessionRun", session, None, *feeds, *fetches, None, 0, None, status)
    return error() or [
        ctypes.string_at(
            call("TF_StringGetDataPointer", string),
            call("TF_StringGetSize", string, returns=c_size_t),
        )
        for string in strings(result, count)
    ]


graph, status, options = (call(f"TF_New{kind}") for kind in ("Graph", "Status", "SessionOptions"))
path, tag = sys.argv[1].encode(), byref(c_char_p(b"serve"))
session = call("TF_LoadSessionFromSavedModel", options, None, path, tag, 1, graph, None, status)
assert not error(), error()
responses = [run(*request) for request in pickle.loads(Path(sys.argv[2]).read_bytes())]
assert not {"keras", "keras_srnet", "tensorflow"} & sys.modules.keys()
Path(sys.argv[3]).write_bytes(pickle.dumps(responses))
