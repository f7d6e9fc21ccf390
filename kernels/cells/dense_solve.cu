#include <array>

#include "kernels/cells/check.hpp"

// A warp solves and checks one system. It reads the factors once and the matrix once, unless it has to
// refine. Row i of a column is in slot i / 32 of lane i % 32.
namespace krylith::cuda {
namespace {

constexpr int systems_in_block = 4;

template <int slots>
class CellSolve {
public:
    using Column = std::array<double, slots>;

    // `room` is this warp's shared memory, for one column.
    __device__ CellSolve(const CellFactors& cell, double* room) : cell_(cell), n_(cell.size), room_(room) {}

    __device__ Column read(const double* vector) const {
        Column column;
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) column[slot] = row_in(slot) < n_ ? vector[row_in(slot)] : 0;
        return column;
    }
    __device__ void write(const Column& column, double* vector) const {
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
            if (row_in(slot) < n_) vector[row_in(slot)] = column[slot];
    }

    template <bool is_transposed>
    __device__ void substitute(Column& y) const {
        if (!is_transposed) permute<false>(y);
        solve_triangle<false, is_transposed>(y);
        solve_triangle<true, is_transposed>(y);
        if (is_transposed) permute<true>(y);
    }

    __device__ CellCheck check(const Column& b, const Column& x, Column& residual,
                               const CellCheck& before) const {
        Column terms{}, sums{};
        double largest_x = 0;
        residual = b;
        __syncwarp();
        write(x, room_);
        __syncwarp();
#pragma unroll at_once
        for (int k = 0; k < n_; ++k) {
            const double unknown = room_[k];
            largest_x = fmax(largest_x, fabs(unknown));
#pragma unroll
            for (int slot = 0; slot < slots; ++slot) {
                const double a = row_in(slot) < n_ ? __ldg(cell_.matrices + k * n_ + row_in(slot)) : 0;
                residual[slot] -= a * unknown;
                terms[slot] += fabs(a) * fabs(unknown);
                sums[slot] += fabs(a);
            }
        }
        CellCheck found(largest_x, before);
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
            if (row_in(slot) < n_) found.add_row(residual[slot], b[slot], terms[slot], sums[slot]);
        found.merge_among(warp_threads);
        return found;
    }

private:
    // Columns that are loaded together, since each one's use waits for the one before.
    static constexpr int at_once = slots <= 2 ? 8 : 4;

    __device__ static int row_in(int slot) { return slot * warp_threads + lane_number(); }

    template <bool is_inverse>
    __device__ void permute(Column& y) const {
        __syncwarp();
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
            if (const int i = row_in(slot); i < n_) room_[is_inverse ? cell_.pivot_rows[i] : i] = y[slot];
        __syncwarp();
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
            if (const int i = row_in(slot); i < n_) y[slot] = room_[is_inverse ? i : cell_.pivot_rows[i]];
    }

    template <bool is_upper, bool is_transposed>
    __device__ void solve_triangle(Column& y) const {
        constexpr bool has_pivots = is_upper != is_transposed;
#pragma unroll
        for (int turn = 0; turn < slots; ++turn) {
            const int own = is_upper ? slots - 1 - turn : turn;  // the slot of these columns' diagonal
            const int first = own * warp_threads, count = min(warp_threads, n_ - first);
            const auto is_reached = [&](int slot) { return is_upper ? slot <= own : slot >= own; };
#pragma unroll 1
            for (int done = 0; done < count; done += at_once) {
                const auto number = [&](int c) {
                    return first + (is_upper ? count - 1 - done - c : done + c);
                };
                Column columns[at_once];
#pragma unroll
                for (int c = 0; c < at_once; ++c)
#pragma unroll
                    for (int slot = 0; slot < slots; ++slot) {
                        const int i = row_in(slot), k = number(c);
                        const bool is_wanted =
                            is_reached(slot) && done + c < count && i < n_ && (is_upper ? i <= k : i >= k);
                        columns[c][slot] =
                            is_wanted ? __ldg(cell_.factors + (is_transposed ? i * n_ + k : k * n_ + i)) : 0;
                    }
#pragma unroll
                for (int c = 0; c < at_once; ++c) {
                    if (done + c >= count) break;
                    const bool is_diagonal = row_in(own) == number(c);
                    if (has_pivots && is_diagonal) y[own] *= columns[c][own];
                    if (is_diagonal) columns[c][own] = 0;
                    const double known = team::from_lane(y[own], number(c));
#pragma unroll
                    for (int slot = 0; slot < slots; ++slot)
                        if (is_reached(slot)) y[slot] -= columns[c][slot] * known;
                }
            }
        }
    }

    CellFactors cell_;
    int n_;
    double* room_;
};

// With no `outcomes`, it checks nothing.
template <int slots, bool is_transposed>
__global__ void __launch_bounds__(systems_in_block* warp_threads)
    solve_kernel(CellFactors cells, const double* all_b, double* all_x, CellOutcome* outcomes) {
    __shared__ double rooms[systems_in_block][slots * warp_threads];
    const Index system = blockIdx.x * systems_in_block + warp_number();
    if (system >= cells.count) return;
    const std::size_t first = std::size_t(system) * cells.size;
    const CellSolve<slots> solve(cells.from(system), rooms[warp_number()]);
    const std::array<double, slots> b = solve.read(all_b + first);
    std::array<double, slots> x{}, residual = b;
    CellOutcome outcome = cells.outcomes[system];
    CellCheck check;
    bool goes_on = outcome == CellOutcome::solved;
#pragma unroll 1
    for (int round = 0; round <= most_cell_refinements && goes_on; ++round) {
        solve.template substitute<is_transposed>(residual);
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) x[slot] += residual[slot];
        if (is_transposed || outcomes == nullptr) return solve.write(x, all_x + first);
        check = solve.check(b, x, residual, check);
        outcome = check.outcome();
        goes_on = check.wants_refinement();
    }
    if (outcome != CellOutcome::solved) x = {};
    solve.write(x, all_x + first);
    if (lane_number() == 0 && outcomes != nullptr) outcomes[system] = outcome;
}

template <class Kernel>
void solve_with(Kernel kernel, const Device& device, const CellFactors& cells, const double* b, double* x,
                CellOutcome* outcomes) {
    launch(device.context(), {divide_up(cells.count, systems_in_block), systems_in_block * warp_threads},
           kernel, cells, b, x, outcomes);
}

}  // namespace

void solve_cells(const Device& device, const CellFactors& cells, const double* b, double* x,
                 CellOutcome* outcomes) {
    const int slots = divide_up(cells.size, warp_threads);
    solve_with(slots == 1   ? solve_kernel<1, false>
               : slots == 2 ? solve_kernel<2, false>
               : slots == 3 ? solve_kernel<3, false>
               : slots <= 5 ? solve_kernel<5, false>
                            : solve_kernel<8, false>,
               device, cells, b, x, outcomes);
}

void substitute_cells(const Device& device, const CellFactors& cells, bool is_transposed, const double* b,
                      double* x) {
    if (!is_transposed) return cuda::solve_cells(device, cells, b, x, nullptr);
    solve_with(cells.size <= 2 * warp_threads ? solve_kernel<2, true> : solve_kernel<8, true>, device, cells,
               b, x, nullptr);
}

}  // namespace krylith::cuda
