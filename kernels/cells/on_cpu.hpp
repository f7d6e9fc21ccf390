#pragma once

#include <algorithm>

#include "kernels/cells/cells.hpp"

#if defined(__x86_64__) && !defined(__clang__)
#define KRYLITH_WITH_FMA [[gnu::flatten]] __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define KRYLITH_WITH_FMA
#endif

// Each thread takes whole systems, and works on one at a time in its cache.
namespace krylith {

using Four [[gnu::vector_size(4 * sizeof(double)), gnu::aligned(sizeof(double)), gnu::may_alias]] = double;

inline Four& four_at(double* first) { return *reinterpret_cast<Four*>(first); }
inline const Four& four_at(const double* first) { return *reinterpret_cast<const Four*>(first); }
inline double sum_of(const Four& x) { return (x[0] + x[2]) + (x[1] + x[3]); }

// Waiting for memory would take as long as the arithmetic, so each step asks for a part of what comes later.
inline void prefetch(const double* first, std::size_t count) {
    for (std::size_t k = 0; k < count; k += 8) __builtin_prefetch(first + k, 0, 2);
}

// Waking a thread is worth some ten thousand entries.
inline int threads_for_cells(const Device& device, Index count, std::size_t entries_each) {
    return static_cast<int>(std::clamp<std::size_t>(count * entries_each / 10'000, 1, device.threads()));
}

// work(part, begin, end), which throws nothing, for each of `parts` shares of the systems.
template <class Work>
void share_cells(const Device& device, int parts, Index count, const Work& work) {
    const auto edge = [&](int part) { return static_cast<Index>(GlobalIndex{count} * part / parts); };
#pragma omp parallel for schedule(static, 1) num_threads(device.threads()) if (parts > 1)
    for (int part = 0; part < parts; ++part) work(part, edge(part), edge(part + 1));
}

}  // namespace krylith
