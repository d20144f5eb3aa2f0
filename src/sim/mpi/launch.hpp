#pragma once

// Finding the other processes that mpirun has started. MPI is loaded only if there are some.

#include "sim/mpi/communicator.hpp"

namespace mrc::mpi {

// From the environment alone: whether this is one of several, and not the first.
bool launched_as_follower();

// Once in a process. Throws BadInput if it is one of several and cannot reach the others.
Communicator join_launched();

}  // namespace mrc::mpi
