"""Finds defects in laser powder bed fusion while the part is printed, and checks them against CT.

Start at `Detector` for video, `Monitor` for layers, `correlate` for CT and `assess` to join them. The `simulate_`
functions give data to try them on, and the `run_` functions are the commands.

Images are NumPy arrays of uint8, uint16 or float32, as (row, column). Results are `Record`s. An option that is
omitted or None takes the library's default. `progress(task, done, total)` is called on the calling thread, and
an exception in it cancels the call, as Ctrl-C does.
"""

from meltwatch._errors import *
from meltwatch._native import *
from meltwatch._record import Record as Record
