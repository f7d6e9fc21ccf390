#include "kernels/triangular.hpp"

#include <array>

namespace krylith::cpu {
namespace {

// The padding repeats the first vector, so that no loop depends on their count.
template <int stride, class T>
void substitute_interleaved(const Substitution<T>& step) {
    const auto [entries, source, inverse_pivot, target, earlier, solved, all_x, all_y] = step;
    std::array<const T*, stride> x{};
    std::array<T*, stride> y{};
    for (int v = 0; v < stride; ++v) {
        x[v] = all_x.data(v < all_x.count() ? v : 0);
        y[v] = all_y.data(v < all_x.count() ? v : 0);
    }
    for (Index k = 0; k < entries.rows; ++k) {
        std::array<T, stride> sum{};
        if (earlier != nullptr)
            for (int v = 0; v < stride; ++v) sum[v] = earlier[std::size_t(source[k]) * stride + v];
        else
            for (int v = 0; v < stride; ++v) sum[v] = x[v][source[k]];
        for (Index p = entries.row_start[k]; p < entries.row_start[k + 1]; ++p) {
            const T* needed = solved + std::size_t(entries.column[p]) * stride;
            for (int v = 0; v < stride; ++v) sum[v] -= entries.value[p] * needed[v];
        }
        if (inverse_pivot != nullptr)
            for (int v = 0; v < stride; ++v) sum[v] *= inverse_pivot[k];
        for (int v = 0; v < stride; ++v) solved[std::size_t(k) * stride + v] = sum[v];
        if (target != nullptr)
            for (int v = 0; v < stride; ++v) y[v][target[k]] = sum[v];
    }
}

}  // namespace

template <class T>
void substitute(const Substitution<T>& step, int stride) {
    static_assert(most_vectors == 8);
    switch (stride) {
        case 1: return substitute_interleaved<1>(step);
        case 2: return substitute_interleaved<2>(step);
        case 4: return substitute_interleaved<4>(step);
        case 8: return substitute_interleaved<8>(step);
        default: return;
    }
}

template void substitute(const Substitution<double>&, int);

}  // namespace krylith::cpu
