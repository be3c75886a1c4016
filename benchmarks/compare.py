"""How the cost of `compare` grows with the pixels and the cells: python -m benchmarks.compare"""

import time

import numpy as np

import deepflash_ij
from deepflash_ij.fiji.rois import trace
from deepflash_ij.pixels.simulate import simulate_coder, simulate_field


def seconds(side_px: int, cells: int) -> tuple[float, float]:
    """Wall and CPU time to compare three simulated coders on one field."""
    rng = np.random.default_rng(0)
    field = simulate_field(rng, cells=cells, shape=(side_px, side_px))
    coders = [trace(simulate_coder(field, rng, strictness=strictness)) for strictness in (0.5, 0.7, 0.9)]
    began, cpu = time.perf_counter(), time.process_time()
    deepflash_ij.compare(field.pixels, coders)
    return time.perf_counter() - began, time.process_time() - cpu


def main() -> None:
    seconds(256, 10)  # starts Java
    print("pixels   cells  wall s  CPU s")
    for side_px, cells in ((1024, 100), (1024, 1000), (2048, 4000), (4096, 16000)):
        print("{:>5}² {:>7} {:>7.2f} {:>6.2f}".format(side_px, cells, *seconds(side_px, cells)))


if __name__ == "__main__":
    main()
