"""`python -m rooftrace` is the command, for an environment that is not on `PATH`."""

import os
import signal
import sys

from rooftrace._files import command_path

# Python ignores these, and a profiled program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(command_path(), ["rooftrace", *sys.argv[1:]])
