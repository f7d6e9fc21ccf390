#include "kernels/cuda/ordered.cuh"
#include "kernels/cuda/sort.hpp"
#include "kernels/cuda/tuned_kernels.hpp"
#include "kernels/portable/pending.hpp"
#include "kernels/triangular.hpp"

namespace krylith::cuda {
namespace {

// A row's level is one more than the highest among the rows that it needs.
struct FindLevel {
    CsrView<double> A;
    bool lower;
    Index *level, *rows;

    struct State {
        Index next, end, level;
    };
    __device__ Index row_of(Index k) const { return lower ? k : A.rows - 1 - k; }

    // From the far end of the row, since the nearest rows finish last.
    __device__ State start(Index k) const {
        const Index begin = A.row_start[row_of(k)], end = A.row_start[row_of(k) + 1];
        return lower ? State{begin, end, 0} : State{end - 1, begin - 1, 0};
    }
    __device__ bool advance(Index k, State& state) const {
        for (; state.next != state.end; state.next += lower ? 1 : -1) {
            const Index needed = row_of(A.column[state.next]);
            if (needed >= k) break;
            const Index found = look_at(level + needed);
            if (is_pending(found)) return false;
            state.level = max(state.level, found + 1);
        }
        publish(level + k, state.level);
        rows[k] = row_of(k);
        return true;
    }
};

// A row's entries are loaded before its turn comes, so that a level costs one trip to the L2 cache.
// With several vectors a task is one row of one, so neighbouring lanes share their loads of the entries.
template <class T, int batch, bool several = false>
struct SubstituteRow : Substitution<T> {
    struct State {
        Index next, end;
        T sum, inverse_pivot;
        Index column[batch];
        T value[batch];
        Index row;
    };

    __device__ int count() const { return several ? this->x.count() : 1; }

    __device__ void load_batch(State& state) const {
#pragma unroll
        for (int e = 0; e < batch; ++e) {
            const bool more = state.next + e < state.end;
            state.column[e] = more ? __ldg(this->entries.column + state.next + e) : -1;
            state.value[e] = more ? __ldg(this->entries.value + state.next + e) : 0;
        }
        state.next += batch;
    }
    __device__ State start(Index task) const {
        const Index k = task / count(), vector = task - k * count(), source = this->source[k];
        State state{
            this->entries.row_start[k], this->entries.row_start[k + 1],
            *(this->earlier ? this->earlier + (source * count() + vector) : this->x.data(vector) + source),
            this->inverse_pivot ? this->inverse_pivot[k] : 1};
        state.row = k;
        load_batch(state);
        return state;
    }
    __device__ bool advance(Index task, State& state) const {
        const Index k = several ? state.row : task, vector = task - k * count();
        T found[batch];
#pragma unroll
        for (int e = 0; e < batch; ++e)
            found[e] = state.column[e] < 0 ? 0 : look_at(this->solved + (state.column[e] * count() + vector));
            // In the order stored, whichever arrives first, so that the bits never vary.
#pragma unroll
        for (int e = 0; e < batch; ++e) {
            if (is_pending(found[e])) return false;
            if (state.column[e] >= 0) state.sum -= state.value[e] * found[e];
            state.column[e] = -1;
        }
        if (state.next < state.end) {
            load_batch(state);
            return false;
        }
        const T solution = state.sum * state.inverse_pivot;
        publish(this->solved + task, solution);
        if (this->target) this->y.data(vector)[this->target[k]] = solution;
        return true;
    }
};

constexpr int short_batch = 4, long_batch = 12;

}  // namespace

Schedule schedule(const Device& device, CsrView<double> pattern, Side side) {
    Schedule order{Array<Index>(device, pattern.rows)};
    if (pattern.rows == 0) return order;
    Array<Index> levels(device, pattern.rows);
    device.set_bytes(levels.data(), 0xff, levels.size() * sizeof(Index));
    run_ordered(device, pattern.rows, pattern.rows,
                FindLevel{pattern, side == Side::lower, levels.data(), order.rows.data()});
    sort_by_key(device, levels, order.rows);
    const Index level_count = value_at(device, levels.end() - 1) + 1;
    // Enough levels ahead to cover the wait for their entries, up to what saturates the memory.
    const GlobalIndex useful = 1024 + GlobalIndex{6} * pattern.rows / level_count;
    order.at_once = static_cast<Index>(
        std::min<GlobalIndex>(useful, 2 * block_threads * device.context().multiprocessors()));
    return order;
}

template <class T>
void substitute(const Device& device, const Substitution<T>& step, Index at_once, void* ticket) {
    const int count = step.x.count();
    const auto run = [&](const auto& task) {
        run_ordered(device.context(), step.entries.rows * count, at_once * count, task,
                    static_cast<unsigned*>(ticket));
    };
    if (step.entries.entries / short_batch <= step.entries.rows)
        count == 1 ? run(SubstituteRow<T, short_batch>{step})
                   : run(SubstituteRow<T, short_batch, true>{step});
    else
        count == 1 ? run(SubstituteRow<T, long_batch>{step}) : run(SubstituteRow<T, long_batch, true>{step});
}

template void substitute(const Device&, const Substitution<double>&, Index, void*);

std::vector<TunedKernel> triangular_kernels() {
    return {
        {"triangular", reinterpret_cast<const void*>(ordered_kernel<SubstituteRow<double, short_batch>>)}};
}

}  // namespace krylith::cuda
