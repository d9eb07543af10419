"""Stands in for a worker that native code has taken over. Its argument names what it does with its first job."""

import contextlib
import mmap
import os
import socket
import struct
import sys
import time

JOBS, REPORTS, DESCRIPTORS = 3, 4, 6
# Offsets in the control page.
SENT_TO_HOST, STARTED, CLAIMS, RING_WRITTEN, RING_READ, RING = 64, 128, 192, 2240, 2244, 2256
RING_WORDS = 32 << 10
OFFERED, CLAIMED = 1, 2
PRINTED = bytes([0])


def frame(body, missing=0):
    return struct.pack("<I", len(body) + missing) + body


def done(seq):
    return bytes([2, seq, 0, 1, 0, 0, 0, 0, 0, 0, 0])


def send(data):
    (sent,) = struct.unpack_from("<Q", control, SENT_TO_HOST)
    struct.pack_into("<Q", control, SENT_TO_HOST, sent + len(data))
    os.write(REPORTS, data)


def claim():
    struct.pack_into("<Q", control, STARTED, time.monotonic_ns())
    struct.pack_into("<Q", control, CLAIMS, CLAIMED)


def print_records(length):
    claim()
    records = [struct.pack("<Q", length << 1 | stream) + b"x" * 8 * length for stream in (0, 1)]
    control[RING : RING + 8 * RING_WORDS] = b"".join(records) * (RING_WORDS // 2 // (1 + length))
    while True:
        (read,) = struct.unpack_from("<I", control, RING_READ)
        struct.pack_into("<I", control, RING_WRITTEN, (read + RING_WORDS) % 2**32)
        send(frame(PRINTED))
        time.sleep(0.0002)


def empty_records():
    print_records(0)


def tiny_records():
    print_records(1)


def done_without_claim():
    send(frame(done(0)))


def partial_done():
    claim()
    send(frame(done(0), missing=1 << 20))
    while True:
        send(b"x")
        time.sleep(0.005)


def late_start():
    claim()
    struct.pack_into("<Q", control, STARTED, 2**64 - 1)


def noise():
    claim()
    while True:
        control[:] = os.urandom(len(control))
        os.write(REPORTS, frame(PRINTED))


def never_claim():
    pass


(length,) = struct.unpack("<I", os.read(JOBS, 4))
# The host's own greeting, and then `Ok` with Landlock 6, seccomp and `pagemap_scan`.
os.write(REPORTS, frame(os.read(JOBS, length)) + frame(bytes([0, 1, 6, 1, 1, 0xFF])))
descriptors = socket.socket(fileno=DESCRIPTORS)
control = mmap.mmap(socket.recv_fds(descriptors, 1, 1)[1][0], 0)
while struct.unpack_from("<Q", control, CLAIMS) != (OFFERED,):
    time.sleep(0.001)
with contextlib.suppress(BrokenPipeError):
    globals()[sys.argv[1]]()
    time.sleep(600)
