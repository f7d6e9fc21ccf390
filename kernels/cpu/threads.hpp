#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/device.hpp"
#include "kernels/types.hpp"

// Compiles a function for each vector width, and picks one when the program starts.
#if defined(__x86_64__) && !defined(__clang__)
#define KRYLITH_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define KRYLITH_VECTORISED
#endif

namespace krylith::cpu {

inline constexpr int most_parts = 256;

// Into how many parts `count` items are split. Few items stay whole: waking threads takes microseconds.
inline int parts_for(const Device& device, Index count) {
    constexpr Index least_per_part = 2048;
    return std::clamp(count / least_per_part, 1, std::min(device.threads(), most_parts));
}

// Calls work(part, begin, end) for equal parts of [0, count), a thread for each. The parts depend
// only on the count and the thread count, so sums made from them are repeatable.
template <class Work>
void in_parts(const Device& device, Index count, const Work& work) {
    const int parts = parts_for(device, count);
    if (parts == 1) return work(0, 0, count);
    const auto edge = [&](int part) { return static_cast<Index>(std::int64_t{count} * part / parts); };
#pragma omp parallel for schedule(static, 1) num_threads(device.threads())
    for (int part = 0; part < parts; ++part) work(part, edge(part), edge(part + 1));
}

// Merges total_of(begin, end) of the parts, in order.
template <class Total, class TotalOf>
Total merge_parts(const Device& device, Index count, const TotalOf& total_of) {
    const int parts = parts_for(device, count);
    if (parts == 1) return total_of(0, count);
    std::array<Total, most_parts> totals;
    in_parts(device, count, [&](int part, Index begin, Index end) { totals[part] = total_of(begin, end); });
    for (int part = 1; part < parts; ++part) totals[0].merge(totals[part]);
    return totals[0];
}

template <class Total, class Body>
Total reduce(const Device& device, Index count, const Body& body) {
    return merge_parts<Total>(device, count, [&](Index begin, Index end) {
        Total total;
        for (Index i = begin; i < end; ++i) body(i, total);
        return total;
    });
}

}  // namespace krylith::cpu
