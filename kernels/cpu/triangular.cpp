#include "kernels/triangular.hpp"

namespace krylith::cpu {

template <class T>
void substitute(const Substitution<T>& step) {
    const auto [entries, source, inverse_pivot, target, rhs, solved, result] = step;
    for (Index k = 0; k < entries.rows; ++k) {
        T sum = rhs[source[k]];
        for (Index p = entries.row_start[k]; p < entries.row_start[k + 1]; ++p)
            sum -= entries.value[p] * solved[entries.column[p]];
        if (inverse_pivot != nullptr) result[target[k]] = sum *= inverse_pivot[k];
        solved[k] = sum;
    }
}

template void substitute(const Substitution<double>&);

}  // namespace krylith::cpu
