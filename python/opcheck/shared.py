"""Numbers that the C++ needs too. The build makes a header of each line `NAME = number` (cmake/shared.cmake)."""

# Raised whenever a message of messages.py, or a counter below, changes.
MESSAGE_VERSION = 5

# The places in a watched process's file of counters. One for the calls of each kind follows these.
IN_FLIGHT = 0
CALLS = 1
PAUSED_MILLISECONDS = 2
STEP = 3
SCREENED = 4  # outputs, losses and gradients
AGREED = 5  # calls that the hook has found right by itself
FIRST_KIND = 6

# The ULP figures are those of AMD's device library, which cover NVIDIA's.
EXP_ULPS = 3
LOG_ULPS = 3
DIVISION_ULPS = 2.5  # which also covers multiplying by a reciprocal

# What Winograd's and FFT algorithms may lose, in u of the largest output that the operands' norms allow.
TRANSFORM_ERROR = 2048
