#pragma once

#include <cstdint>

#include "kernels/types.hpp"

namespace krylith {

// The SplitMix64 finaliser: neighbouring inputs give unrelated outputs.
KRYLITH_PORTABLE inline std::uint64_t scramble(std::uint64_t bits) {
    bits += 0x9e3779b97f4a7c15ULL;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
    return bits ^ (bits >> 31);
}

// In (-1, 1).
KRYLITH_PORTABLE inline double random_number(std::uint64_t seed, GlobalIndex position) {
    return (static_cast<double>(scramble(scramble(seed) + position) >> 12) + 0.5) * 0x1p-51 - 1;
}

}  // namespace krylith
