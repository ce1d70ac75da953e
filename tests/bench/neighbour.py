"""Takes memory beside the server. Arguments: megabytes, and the seconds to wait, to grow and to stay."""

import mmap
import sys
import time

PIECE_BYTES = 5 << 20


def main(megabytes: float, wait_s: float, growth_s: float, stay_s: float) -> None:
    count = round(megabytes * 2**20 / PIECE_BYTES)
    time.sleep(wait_s)
    began = time.monotonic()
    pieces = []
    for index in range(count):
        time.sleep(max(0.0, began + growth_s * index / count - time.monotonic()))
        pieces.append(mmap.mmap(-1, PIECE_BYTES, mmap.MAP_PRIVATE | mmap.MAP_POPULATE))
    print("grown", flush=True)
    time.sleep(stay_s)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
