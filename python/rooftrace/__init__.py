"""Profile programs on AMD GPUs: which op wastes the most time, and is it memory or compute?

import rooftrace

with rooftrace.profile() as recording:
    with rooftrace.op("matvec", flops=2 * n * n, bytes=2 * n * n, precision="f16"):
        launch_kernels()
print(recording.report()["ops"][0]["headroom_ns"])
"""

from rooftrace._cost import Cost, Precision
from rooftrace._errors import Error
from rooftrace._files import command_path, library_path
from rooftrace._ops import OpenOp, Ticket, is_active, op, phase, set_phase
from rooftrace._recording import (
    OpSummary,
    Options,
    Recording,
    Summary,
    pause,
    prepare,
    profile,
    reset,
    resume,
    summary,
)
from rooftrace._report import Report, Row, report

__all__ = [
    "Cost",
    "Error",
    "OpSummary",
    "OpenOp",
    "Options",
    "Precision",
    "Recording",
    "Report",
    "Row",
    "Summary",
    "Ticket",
    "command_path",
    "is_active",
    "library_path",
    "op",
    "pause",
    "phase",
    "prepare",
    "profile",
    "report",
    "reset",
    "resume",
    "set_phase",
    "summary",
]
