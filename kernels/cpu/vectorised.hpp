#pragma once

#include "kernels/cpu/threads.hpp"

namespace krylith::cpu {

// Runs the work, and all that it calls, in the widest vectors that the processor has. It is static, or the
// library would export its clones.
template <class Work>
[[gnu::flatten]] KRYLITH_VECTORISED static auto vectorised(const Work& work) {
    return work();
}

}  // namespace krylith::cpu
