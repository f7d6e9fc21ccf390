#include "tests/machine/pretence.hpp"

#include <cerrno>

#include <mpi.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

using krylith::test::is_due;
using krylith::test::pretence;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
extern "C" {
int __real_posix_memalign(void** pointer, std::size_t alignment, std::size_t bytes);
int __wrap_posix_memalign(void** pointer, std::size_t alignment, std::size_t bytes) {
    return is_due(pretence.allocations_before_failure) ? ENOMEM
                                                       : __real_posix_memalign(pointer, alignment, bytes);
}

// As in an Open MPI 4 that was built for CUDA, whether or not that is switched on.
int __real_MPIX_Query_cuda_support();
int __wrap_MPIX_Query_cuda_support() { return 1; }
}
// NOLINTEND(bugprone-reserved-identifier)

bool krylith::test::mpi_was_built_for_cuda() {
#ifdef OMPI_HAVE_MPI_EXT_CUDA
    return __real_MPIX_Query_cuda_support() == 1;
#else
    return true;  // for all that we can tell
#endif
}
