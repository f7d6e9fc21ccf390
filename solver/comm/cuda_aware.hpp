#pragma once

#include <string_view>

// Whether MPI takes device pointers. One that does not crashes on them, so a trial cannot find out.
namespace krylith {

// By its own account.
bool mpi_is_cuda_aware();

// Open MPI's account leaves out UCX, which carries its messages where it can, and may have no CUDA support.
bool mpi_may_use_ucx_without_cuda();

// Reads a choice of components as Open MPI and UCX do: "a,b" is these alone, "^a,b" all others, and null all.
bool list_allows(const char* components, std::string_view wanted);

}  // namespace krylith
