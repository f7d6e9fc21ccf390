#include "kernels/cuda/cell_rows.cuh"

// A warp solves and checks one system. It reads the factors once and the matrix once, unless it has to
// refine.
namespace krylith::cuda {
namespace {

constexpr int systems_in_block = 4;

template <int slots>
class CellSolve {
public:
    using Column = CellColumn<slots>;

    // `pivot_rows` and `steps` are this warp's shared memory.
    __device__ CellSolve(const CellFactors& cell, std::uint8_t* pivot_rows, std::uint8_t* steps)
        : cell_(cell), n_(cell.size), pivot_rows_(pivot_rows) {
        for (int k = lane_number(); k < n_; k += warp_threads) steps[pivot_rows[k] = cell.pivot_rows[k]] = k;
        __syncwarp();
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) step_of[slot] = row_in(slot) < n_ ? steps[row_in(slot)] : -1;
    }

    // Unknown k ends in the row of step k.
    __device__ void substitute(Column& y) const {
        sweep(
            cell_.factors, false, [](int step, int k) { return step > k; },
            [&](int k, const Column& l) {
                const double known = value_in_row(y, pivot_rows_[k]);
#pragma unroll
                for (int slot = 0; slot < slots; ++slot) y[slot] -= l[slot] * known;
            });
        sweep(
            cell_.factors, true, [](int step, int k) { return step >= 0 && step <= k; },
            [&](int k, const Column& u) {
#pragma unroll
                for (int slot = 0; slot < slots; ++slot) y[slot] *= step_of[slot] == k ? u[slot] : 1;
                const double known = value_in_row(y, pivot_rows_[k]);
#pragma unroll
                for (int slot = 0; slot < slots; ++slot) y[slot] -= step_of[slot] == k ? 0 : u[slot] * known;
            });
    }

    __device__ CellCheck check(const Column& b, const Column& x, Column& residual) const {
        Column terms{}, sums{};
        double largest_x = 0;
        residual = b;
        sweep(
            cell_.matrices, false, [](int step, int) { return step >= 0; },
            [&](int k, const Column& a) {
                const double unknown = value_in_row(x, pivot_rows_[k]);
                largest_x = fmax(largest_x, fabs(unknown));
#pragma unroll
                for (int slot = 0; slot < slots; ++slot) {
                    residual[slot] -= a[slot] * unknown;
                    terms[slot] += fabs(a[slot]) * fabs(unknown);
                    sums[slot] += fabs(a[slot]);
                }
            });
        CellCheck found;
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
            if (step_of[slot] >= 0)
                found.add_row(residual[slot], b[slot], terms[slot], sums[slot], largest_x);
        for (int apart = warp_threads / 2; apart > 0; apart /= 2)
            found.merge({__shfl_xor_sync(whole_warp, found.backward_error, apart),
                         __shfl_xor_sync(whole_warp, found.lenient_error, apart),
                         __shfl_xor_sync(whole_warp, found.share_of_b, apart)});
        return found;
    }

    int step_of[slots];  // -1 past the last row

private:
    // use(k, column) for each column in turn, with zeros in the rows that are not wanted. Several are loaded
    // at once, since each use waits for the one before.
    template <class Wanted, class Use>
    __device__ void sweep(const double* matrix, bool backwards, const Wanted& is_wanted,
                          const Use& use) const {
        constexpr int at_once = slots <= 2 ? 6 : slots <= 5 ? 4 : 2;
        for (int done = 0; done < n_; done += at_once) {
            Column columns[at_once];
            const auto number = [&](int c) { return backwards ? n_ - 1 - done - c : done + c; };
#pragma unroll
            for (int c = 0; c < at_once; ++c)
#pragma unroll
                for (int slot = 0; slot < slots; ++slot)
                    columns[c][slot] = done + c < n_ && is_wanted(step_of[slot], number(c))
                                           ? __ldg(matrix + number(c) * n_ + row_in(slot))
                                           : 0;
#pragma unroll
            for (int c = 0; c < at_once; ++c)
                if (done + c < n_) use(number(c), columns[c]);
        }
    }

    CellFactors cell_;
    int n_;
    const std::uint8_t* pivot_rows_;
};

template <int slots>
__global__ void __launch_bounds__(systems_in_block* warp_threads)
    solve_kernel(CellFactors cells, const double* all_b, double* all_x, CellOutcome* outcomes) {
    __shared__ std::uint8_t orders[systems_in_block][2][slots * warp_threads];
    const Index system = blockIdx.x * systems_in_block + warp_number();
    if (system >= cells.count) return;
    const std::size_t first = std::size_t(system) * cells.size;
    CellOutcome outcome = cells.outcomes[system];
    if (outcome == CellOutcome::solved) {
        const CellSolve<slots> solve(cells.from(system), orders[warp_number()][0], orders[warp_number()][1]);
        CellColumn<slots> b, x{};
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
            b[slot] = row_in(slot) < cells.size ? all_b[first + row_in(slot)] : 0;
        CellColumn<slots> residual = b;
        for (int round = 0; round <= most_cell_refinements; ++round) {
            solve.substitute(residual);
#pragma unroll
            for (int slot = 0; slot < slots; ++slot) x[slot] += residual[slot];
            const CellCheck check = solve.check(b, x, residual);
            outcome = check.outcome();
            if (!check.wants_refinement() || outcome == CellOutcome::not_finite) break;
        }
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
            if (outcome == CellOutcome::solved && solve.step_of[slot] >= 0)
                all_x[first + solve.step_of[slot]] = x[slot];
    }
    for (int i = lane_number(); i < cells.size && outcome != CellOutcome::solved; i += warp_threads)
        all_x[first + i] = 0;
    if (lane_number() == 0) outcomes[system] = outcome;
}

}  // namespace

void solve_cells(const Device& device, const CellFactors& cells, const double* b, double* x,
                 CellOutcome* outcomes) {
    const int slots = divide_up(cells.size, warp_threads);
    const auto kernel = slots == 1   ? solve_kernel<1>
                        : slots == 2 ? solve_kernel<2>
                        : slots == 3 ? solve_kernel<3>
                        : slots <= 5 ? solve_kernel<5>
                                     : solve_kernel<8>;
    launch(device.context(), {divide_up(cells.count, systems_in_block), systems_in_block * warp_threads},
           kernel, cells, b, x, outcomes);
}

}  // namespace krylith::cuda
