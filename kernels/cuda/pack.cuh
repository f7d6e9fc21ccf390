#pragma once

namespace krylith::cuda {

// The values that one 16-byte access moves.
template <class T>
struct alignas(16) Pack {
    static constexpr int width = 16 / sizeof(T);
    T at[width];
};

}  // namespace krylith::cuda
