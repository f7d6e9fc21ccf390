#include "kernels/portable/ilu0.hpp"

#include <utility>

#include "kernels/portable/parallel.hpp"
#include "kernels/portable/pending.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/search.hpp"
#include "kernels/portable/team.hpp"
#include "kernels/totals.hpp"
#ifdef __CUDACC__
#include "kernels/cuda/ordered.cuh"
#endif

namespace krylith {
namespace {

// Eliminates one row, as far as the rows above it have published their pivots. With `by_warp`, the lanes of a
// warp share the row and keep equal states. The arithmetic is the same.
template <bool by_warp>
struct EliminateRow {
    static constexpr int lanes = by_warp ? team::lanes : 1;

    CsrView<double> A;
    const Index* order;
    double least_pivot;
    double *value, *pivots;

    struct State {
        Index row, next, end;
        double pivot, usual_size;
    };

    KRYLITH_PORTABLE State start(Index k) const {
        const Index i = order[k / lanes];
        State state{i, A.row_start[i], A.row_start[i + 1], 0, 0};
        Largest<double> largest;
        for (Index p = state.next; p < state.end; ++p) {
            largest.add(std::abs(A.value[p]));
            if (A.column[p] == i) state.pivot = A.value[p];
        }
        // Only a structurally singular matrix has no diagonal entry here.
        state.usual_size = state.pivot != 0 ? std::abs(state.pivot) : largest.value > 0 ? largest.value : 1;
        return state;
    }

    // Entries [p, p_end) lose `factor` times those of [q, q_end) in the same columns. A dense row must cost
    // little beside a sparse one, so one thread skips through both, and a warp searches the longer.
    KRYLITH_PORTABLE void subtract(Index p, Index p_end, double factor, Index q, Index q_end) const {
        if constexpr (by_warp) {
            const bool own_is_shorter = p_end - p < q_end - q;
            const Index count = own_is_shorter ? p_end - p : q_end - q;
            const Index begin = own_is_shorter ? q : p, end = own_is_shorter ? q_end : p_end;
            for (Index k = team::lane(); k < count; k += lanes) {
                const Index taken = (own_is_shorter ? p : q) + k;
                const Index found = first_not_below(A.column, begin, end, A.column[taken]);
                if (found < end && A.column[found] == A.column[taken])
                    value[own_is_shorter ? taken : found] -= factor * value[own_is_shorter ? found : taken];
            }
        } else {
            while (p < p_end && q < q_end) {
                if (A.column[p] < A.column[q])
                    p = skip_below(A.column, p, p_end, A.column[q]);
                else if (A.column[q] < A.column[p])
                    q = skip_below(A.column, q, q_end, A.column[p]);
                else
                    value[p++] -= factor * value[q++];
            }
        }
    }

    KRYLITH_PORTABLE bool advance(Index, State& state) const {
        const bool leads = !by_warp || team::lane() == 0;
        for (; state.next < state.end && A.column[state.next] < state.row; ++state.next) {
            const Index above = A.column[state.next];
            double pivot = look_at(pivots + above);
            if (by_warp) pivot = team::from_lane(pivot, 0);
            if (is_pending(pivot)) return false;
            order_memory();
            double factor = 0;
            if (leads) factor = value[state.next] /= pivot;
            if (by_warp) {
                team::sync_warp();
                factor = team::from_lane(factor, 0);
            }
            const Index end = A.row_start[above + 1];
            const Index q = first_not_below(A.column, A.row_start[above], end, above + 1);
            const Index over_pivot = skip_below(A.column, q, end, state.row);
            if (over_pivot < end && A.column[over_pivot] == state.row)
                state.pivot -= factor * value[over_pivot];
            subtract(state.next + 1, state.end, factor, q, end);
            if (by_warp) team::sync_warp();
        }
        order_memory();
        const bool collapsed = std::abs(state.pivot) < least_pivot * state.usual_size;
        if (leads)
            publish(pivots + state.row,
                    collapsed ? std::copysign(state.usual_size, state.pivot) : state.pivot);
        return true;
    }
};

// The lowest block column from `from` on that rows [first, last) touch; A.rows if there is none.
KRYLITH_PORTABLE Index next_block(CsrView<double> A, Index first, Index last, int size, Index from) {
    Index lowest = A.rows;
    for (Index i = first; i < last; ++i) {
        const Index p = first_not_below(A.column, A.row_start[i], A.row_start[i + 1], from);
        if (p < A.row_start[i + 1] && A.column[p] < lowest) lowest = A.column[p] / size * size;
    }
    return lowest;
}

// visit(j) for each column of row i once it is padded.
template <class Visit>
KRYLITH_PORTABLE void visit_padded(CsrView<double> A, Index i, int size, const Visit& visit) {
    const Index first = i / size * size, last = first + size < A.rows ? first + size : A.rows;
    for (Index block = next_block(A, first, last, size, 0); block < A.rows;
         block = next_block(A, first, last, size, block + size))
        for (Index j = block; j < block + size && j < A.rows; ++j) visit(j);
}

}  // namespace

template <class T>
TriangularFactors<T> factor_ilu0(const Device& device, CsrView<double> A, double least_pivot) {
    Schedule lower = schedule(device, A, Side::lower);
    Array<double> values = to_device(device, std::span(A.value, A.entries)), pivots(device, A.rows);
    device.set_bytes(pivots.data(), 0xff, pivots.size() * sizeof(double));
    const EliminateRow<false> task{A, lower.rows.data(), least_pivot, values.data(), pivots.data()};
#ifdef __CUDACC__
    // One thread takes the square of a row's length in steps, and the rows below wait for it.
    constexpr int warp = cuda::warp_threads;
    if (device.is_gpu() && A.rows > 0 && A.entries / A.rows > warp)
        cuda::run_ordered(device, warp * A.rows, warp * std::min(lower.at_once, A.rows),
                          EliminateRow<true>{A, task.order, least_pivot, task.value, task.pivots});
    else if (device.is_gpu())
        cuda::run_ordered(device, A.rows, lower.at_once, task);
#endif
    for (Index k = 0; !device.is_gpu() && k < A.rows; ++k) {
        auto state = task.start(k);
        task.advance(k, state);
    }
    A.value = values.data();
    return {device, A, pivots, std::move(lower)};
}

template TriangularFactors<double> factor_ilu0(const Device&, CsrView<double>, double);

Csr<double> pad_to_blocks(const Device& device, CsrView<double> A, int block_size) {
    Csr<double> padded{Array<Index>(device, A.rows + std::size_t{1})};
    Index* start = padded.row_start.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        Index count = 0;
        visit_padded(A, i, block_size, [&](Index) { ++count; });
        start[i] = count;
    });
    allocate_entries(device, padded);
    Index* column = padded.column.data();
    double* value = padded.value.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        Index p = A.row_start[i], q = start[i];
        visit_padded(A, i, block_size, [&](Index j) {
            column[q] = j;
            value[q++] = p < A.row_start[i + 1] && A.column[p] == j ? A.value[p++] : 0;
        });
    });
    return padded;
}

}  // namespace krylith
