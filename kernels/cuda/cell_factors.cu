#include <climits>

#include "kernels/cuda/cell_rows.cuh"
#include "kernels/portable/team.hpp"

// A block holds one system in its registers, and the warps take its columns in turn. So one warp finds a
// pivot by itself and publishes the multipliers, and a step needs one barrier. A system that is too large
// goes in panels of columns, each of which is first brought up to date with the steps before it.
namespace krylith::cuda {
namespace {

constexpr int never = largest_cell;  // the step of a row that has not been a pivot
constexpr int doubling = 1 << 20;    // of a logarithm

// The upper half of a double rises with the logarithm of its size, which is all that pivoting needs.
__device__ int logarithm(double x) { return __double2hiint(x) & INT_MAX; }
constexpr int logarithm_of_infinity = 0x7ff00000;

template <int slots>
struct Published {
    double multipliers[2][slots * warp_threads];  // the steps take turns with the two
    int pivot_row[2];
    int row_size[slots * warp_threads], column_size[slots * warp_threads];  // logarithms
    int is_singular;
};

template <int slots, int warps, int width>
class Elimination {
public:
    __device__ Elimination(const CellFactors& cell, Published<slots>& shared)
        : cell_(cell), n_(cell.size), shared_(shared) {}

    // False if a value is not finite.
    __device__ bool load(const CellInput& input) {
        for (int i = threadIdx.x; i < slots * warp_threads; i += warps * warp_threads)
            shared_.row_size[i] = 0;
        if (threadIdx.x == 0) shared_.is_singular = 0;
        __syncthreads();
        int largest[slots] = {};
        for (int first = 0; first < n_; first += warps * width) {
            for_entries(
                first, [&](double& a, int i, int j, int) { a = input.at(blockIdx.x, n_, i, j); }, true);
            for_entries(first, [&](double& a, int i, int j, int slot) {
                cell_.matrices[j * n_ + i] = a;
                largest[slot] = max(largest[slot], logarithm(a));
            });
            if (is_one_panel) break;
        }
        bool is_finite = true;
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) {
            atomicMax(&shared_.row_size[row_in(slot)], largest[slot]);
            is_finite = is_finite && largest[slot] < logarithm_of_infinity;
            step_of_[slot] = row_in(slot) < n_ ? never : -1;
        }
        return __syncthreads_and(is_finite) != 0;
    }

    __device__ void factorise() {
        for (int first = 0; first < n_; first += warps * width) {
            if (!is_one_panel)
                for_entries(
                    first, [&](double& a, int i, int j, int) { a = cell_.matrices[j * n_ + i]; }, true);
            measure_columns(first);
            if (!is_one_panel) catch_up(first);
            eliminate(first);
            for_entries(first, [&](double& a, int i, int j, int) { cell_.factors[j * n_ + i] = a; });
            __syncthreads();
            if (is_one_panel) break;
        }
    }

private:
    static constexpr bool is_one_panel = slots <= 5;

    template <class Visit>
    __device__ void for_entries(int first, const Visit& visit, bool clears_others = false) {
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
#pragma unroll
            for (int c = 0; c < width; ++c) {
                const int i = row_in(slot), j = first + c * warps + warp_number();
                if (i < n_ && j < n_)
                    visit(a_[c][slot], i, j, slot);
                else if (clears_others)
                    a_[c][slot] = 0;
            }
    }

    // Of the largest entry over its row's size, among the rows that are left or among all. The last bits are
    // those of the row's number.
    __device__ int best_in(const CellColumn<slots>& column, bool among_all) const {
        int best = INT_MIN;
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) {
            const int i = row_in(slot), size = logarithm(column[slot]);
            const int key =
                ((size == 0 ? INT_MIN + largest_cell : size - shared_.row_size[i]) | (largest_cell - 1)) - i;
            if (among_all || step_of_[slot] == never) best = max(best, key);
        }
        return team::max_in_warp(best);
    }

    __device__ void measure_columns(int first) {
#pragma unroll
        for (int c = 0; c < width; ++c) {
            const int j = first + c * warps + warp_number(), size = best_in(a_[c], true);
            if (lane_number() == 0 && j < n_) shared_.column_size[j] = size;
        }
        __syncwarp();
    }

    __device__ void update(CellColumn<slots>& column, const CellColumn<slots>& multipliers, int pivot_row) {
        const double above = value_in_row(column, pivot_row);
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) column[slot] -= multipliers[slot] * above;
    }

    __device__ void catch_up(int steps) {
        for (int k = 0; k < steps; ++k) {
            CellColumn<slots> multipliers;
#pragma unroll
            for (int slot = 0; slot < slots; ++slot)
                multipliers[slot] = step_of_[slot] > k ? cell_.factors[k * n_ + row_in(slot)] : 0;
            const int pivot_row = cell_.pivot_rows[k];
#pragma unroll
            for (int c = 0; c < width; ++c) update(a_[c], multipliers, pivot_row);
        }
    }

    __device__ void publish_step(int k, CellColumn<slots>& column) {
        const int best = best_in(column, false), row = ~best & (largest_cell - 1);
        const double pivot = value_in_row(column, row), inverse = __drcp_rn(pivot);
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) {
            const bool is_left = step_of_[slot] == never && row_in(slot) != row;
            column[slot] = is_left ? column[slot] * inverse : row_in(slot) == row ? inverse : column[slot];
            shared_.multipliers[k % 2][row_in(slot)] = is_left ? column[slot] : 0;
        }
        if (lane_number() != 0) return;
        shared_.pivot_row[k % 2] = cell_.pivot_rows[k] = row;
        if (logarithm(pivot) == 0 ||
            best / 2 - shared_.column_size[k] / 2 < least_pivot_exponent * doubling / 2)
            shared_.is_singular = 1;
    }

    // The next pivot's column is updated and published first, so that its latency hides behind the others.
    __device__ void eliminate(int first) {
        if (warp_number() == 0) publish_step(first, a_[0]);
#pragma unroll
        for (int c = 0; c < width; ++c)
#pragma unroll 1
            for (int owner = 0, k = first + c * warps; owner < warps && k < n_; ++owner, ++k) {
                __syncthreads();
                const int pivot_row = shared_.pivot_row[k % 2];
                CellColumn<slots> multipliers;
#pragma unroll
                for (int slot = 0; slot < slots; ++slot) {
                    multipliers[slot] = shared_.multipliers[k % 2][row_in(slot)];
                    if (row_in(slot) == pivot_row) step_of_[slot] = k;
                }
                if (warp_number() > owner) update(a_[c], multipliers, pivot_row);
                if (warp_number() == owner + 1 && k + 1 < n_) publish_step(k + 1, a_[c]);
#pragma unroll
                for (int later = c + 1; later < width; ++later) {
                    update(a_[later], multipliers, pivot_row);
                    if (later == c + 1 && owner == warps - 1 && warp_number() == 0 && k + 1 < n_)
                        publish_step(k + 1, a_[later]);
                }
            }
    }

    CellFactors cell_;
    int n_;
    Published<slots>& shared_;
    CellColumn<slots> a_[width];
    int step_of_[slots];
};

template <int slots, int warps, int width>
__global__ void __launch_bounds__(warps* warp_threads, 16 / warps)
    factorise_kernel(CellInput input, CellFactors cells) {
    __shared__ Published<slots> shared;
    const CellFactors cell = cells.from(blockIdx.x);
    Elimination<slots, warps, width> elimination(cell, shared);
    const bool is_finite = elimination.load(input);
    if (is_finite) elimination.factorise();
    if (threadIdx.x == 0)
        *cell.outcomes = !is_finite                ? CellOutcome::not_finite
                         : shared.is_singular != 0 ? CellOutcome::singular
                                                   : CellOutcome::solved;
}

template <int slots, int warps, int width>
void factorise_with(const Device& device, const CellInput& input, const CellFactors& cells) {
    launch(device.context(), {cells.count, warps * warp_threads}, factorise_kernel<slots, warps, width>,
           input, cells);
}

}  // namespace

void factorise_cells(const Device& device, const CellInput& input, const CellFactors& cells) {
    const int n = cells.size;
    const auto factorise = n <= 12    ? factorise_with<1, 1, 12>
                           : n <= 32  ? factorise_with<1, 2, 16>
                           : n <= 56  ? factorise_with<2, 4, 14>
                           : n <= 96  ? factorise_with<3, 8, 12>
                           : n <= 144 ? factorise_with<5, 16, 9>
                                      : factorise_with<8, 16, 4>;
    factorise(device, input, cells);
}

}  // namespace krylith::cuda
