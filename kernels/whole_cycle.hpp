#pragma once

#include "kernels/basis.hpp"
#include "kernels/csr.hpp"
#include "kernels/portable/least_squares.hpp"

namespace krylith::cuda {

inline constexpr int most_whole_cycle_steps = 64;

// A GMRES cycle in one kernel, for a system so small that launching its steps would take longer than they do.
template <class T>
struct WholeCycle {
    CsrView<T> A;
    const T* diagonal;  // the preconditioner, or null for none
    T scale;
    BasisView<T> basis;
    LeastSquares::Arrays scalars;
    int restart;

    // The values of workspace that run() needs, or 0 if the system does not suit it.
    std::size_t workspace_needed(const Device& device) const;
    // Runs it and waits. Basis, scalars and reports end as the separate kernels would leave them, to
    // rounding.
    void run(const Device& device, int steps, double target, double* workspace) const;
};

}  // namespace krylith::cuda
