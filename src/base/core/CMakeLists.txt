# What needs no operating system: time, quantities, addresses, seeded random numbers and rings.
mrc_library()
