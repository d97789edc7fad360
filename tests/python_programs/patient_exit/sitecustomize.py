"""PyTorch 2.16 aborts if Python shuts down while autograd's thread still lets go of the last pass, which a busy machine
makes likely. This gives that thread time."""

import atexit
import time

atexit.register(time.sleep, 0.3)
