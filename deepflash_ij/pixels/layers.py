"""The layers of a target. The network returns the first three.

VOTES is the share of experts who marked the pixel, and becomes the probability map. OUTLINE is the
shape of anything that an expert took for a cell, so that a doubtful cell keeps its full size. CORE
rises from 0 at a cell's edge to 1 in its middle, and parts cells that touch.
"""

VOTES, OUTLINE, CORE, ANNOTATED = range(4)
