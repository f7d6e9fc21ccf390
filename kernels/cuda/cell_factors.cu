#include <climits>

#include "kernels/cuda/cell_rows.cuh"
#include "kernels/portable/team.hpp"

// A block holds one system in its registers, and the warps take its columns in turn. So one warp finds a
// pivot by itself and publishes the multipliers, and a step needs one barrier. A system that is too large
// goes in panels of columns, each of which is first brought up to date with the steps before it.
namespace krylith::cuda {
namespace {

constexpr int doubling = 1 << 20;  // of a logarithm
constexpr int logarithm_of_infinity = 0x7ff00000, key_of_zero = INT_MIN + 2 * largest_cell - 1;

// The upper half of a double rises with the logarithm of its size, which is all that pivoting needs.
__device__ int logarithm(double x) { return __double2hiint(x) & INT_MAX; }
// A candidate pivot's key is the logarithm of its size over its row's, but its last bits name the row.
__device__ int row_of(int key) { return ~key & (largest_cell - 1); }

template <int slots>
struct Published {
    static constexpr int rows = slots * warp_threads;
    double multipliers[2][rows];  // the steps take turns with the two
    int row_size[rows];           // a logarithm
    int pivot_key[rows];          // of each step
};

template <int slots, int warps, int width>
class Elimination {
public:
    __device__ Elimination(const CellFactors& cell, Published<slots>& shared)
        : cell_(cell), n_(cell.size), shared_(shared) {}

    // Forms and keeps the system. False if a value is not finite.
    template <bool has_pattern>
    __device__ bool load(const CellInput& input) {
        for (int i = threadIdx.x; i < slots * warp_threads; i += threads) shared_.row_size[i] = 0;
        __syncthreads();
        const double* values = input.values + blockIdx.x * input.values_each;
        const int row_stride = input.is_by_rows ? n_ : 1, column_stride = input.is_by_rows ? 1 : n_;
        int largest[slots] = {};
#pragma unroll(slots > 2 ? 3 : 7)
        for (int c = 0; c < (is_one_panel ? width : largest_cell / warps); ++c) {
            // Past the edges it repeats the last row and column, so that no load waits on a branch.
            const int j = c * warps + warp_number(), column = min(j, n_ - 1);
#pragma unroll
            for (int slot = 0; slot < slots; ++slot) {
                const int i = row_in(slot), row = min(i, n_ - 1);
                const int place = has_pattern ? __ldg(input.position + column * n_ + row)
                                              : row * row_stride + column * column_stride;
                const double given = place >= 0 ? __ldg(values + place) : 0;
                const double a = input.factor * given + (row == column ? input.identity : 0);
                if (i < n_ && j < n_) cell_.matrices[j * n_ + i] = a;
                largest[slot] = max(largest[slot], logarithm(a));
            }
        }
        bool is_finite = true;
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) {
            atomicMax(&shared_.row_size[row_in(slot)], largest[slot]);
            is_finite = is_finite && largest[slot] < logarithm_of_infinity;
            is_left_ |= row_in(slot) < n_ ? 1u << slot : 0;
        }
        return __syncthreads_and(is_finite) != 0;
    }

    // False if it is singular.
    __device__ bool factorise() {
        const unsigned all_rows = is_left_;
        for (int first = 0; first < (is_one_panel ? 1 : n_); first += warps * width) {
            take_panel(first);
            is_left_ = all_rows;
            if (!is_one_panel) catch_up(first);
            eliminate(first);
            __syncthreads();
        }
        for (int k = threadIdx.x; k < n_; k += threads) cell_.pivot_rows[k] = row_of(shared_.pivot_key[k]);
        __syncthreads();
        bool is_regular = true;
        for (int k = threadIdx.x; k < n_; k += threads)
            if (const int key = shared_.pivot_key[k]; key < trusted_pivot_exponent * doubling)
                is_regular = is_regular && key > key_of_zero &&
                             !pivot_is_rounding(cell_.factors, n_, cell_.pivot_rows, k,
                                                1 / cell_.factors[k * n_ + row_of(key)]);
        return __syncthreads_and(is_regular) != 0;
    }

private:
    using Column = CellColumn<slots>;
    static constexpr bool is_one_panel = slots <= 5;
    static constexpr int threads = warps * warp_threads;

    __device__ void take_panel(int first) {
#pragma unroll
        for (int c = 0; c < width; ++c) {
            const int j = first + c * warps + warp_number();
            const double* column = cell_.matrices + j * n_ + lane_number();
#pragma unroll
            for (int slot = 0; slot < slots; ++slot)
                a_[c][slot] = j < n_ && row_in(slot) < n_ ? column[slot * warp_threads] : 0;
        }
    }

    __device__ bool is_left(int slot) const { return (is_left_ >> slot & 1) != 0; }
    __device__ void use_up(int row) {
        is_left_ &= row % warp_threads == lane_number() ? ~(1u << row / warp_threads) : ~0u;
    }

    // This lane's best among the rows that are left, and its value.
    __device__ int best_key(const Column& column, double& value) const {
        int best = INT_MIN;
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) {
            const int i = row_in(slot), size = logarithm(column[slot]);
            const int key = (size == 0 ? key_of_zero : (size - shared_.row_size[i]) | (largest_cell - 1)) - i;
            value = chosen(is_left(slot) && key > best, column[slot], value);
            best = is_left(slot) ? max(best, key) : best;
        }
        return best;
    }

    __device__ static void subtract(Column& column, const Column& multipliers, double above) {
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) column[slot] -= multipliers[slot] * above;
    }
    // The columns after the first, as far as `live`. One branch finds the pivot's slot for them all.
    template <int slot = 0>
    __device__ void update_later(int live, const Column& multipliers, int pivot_row) {
        if constexpr (slot + 1 < slots)
            if (pivot_row >= (slot + 1) * warp_threads)
                return update_later<slot + 1>(live, multipliers, pivot_row);
        constexpr int together = 3;
#pragma unroll
        for (int group = 1; group < width; group += together) {
            if (group >= live) return;
#pragma unroll
            for (int c = group; c < group + together; ++c)
                if (c < width) subtract(a_[c], multipliers, __shfl_sync(whole_warp, a_[c][slot], pivot_row));
        }
    }

    __device__ void catch_up(int steps) {
        for (int k = 0; k < steps; ++k) {
            const int pivot_row = row_of(shared_.pivot_key[k]);
            use_up(pivot_row);
            Column multipliers;
#pragma unroll
            for (int slot = 0; slot < slots; ++slot)
                multipliers[slot] = is_left(slot) ? cell_.factors[k * n_ + row_in(slot)] : 0;
            subtract(a_[0], multipliers, value_in_row(a_[0], pivot_row));
            update_later(width, multipliers, pivot_row);
        }
    }

    // Each lane inverts its own candidate while the warp compares them. The column is then finished.
    __device__ void publish_step(int k) {
        double candidate = 1;
        const int key = team::max_in_warp(best_key(a_[0], candidate)), row = row_of(key);
        const double inverse = __shfl_sync(whole_warp, __drcp_rn(candidate), row);
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
            shared_.multipliers[k % 2][row_in(slot)] =
                is_left(slot) && row_in(slot) != row ? a_[0][slot] * inverse : 0;
        if (lane_number() == 0) shared_.pivot_key[k] = key;
#pragma unroll
        for (int slot = 0; slot < slots; ++slot)
            if (row_in(slot) < n_)
                cell_.factors[k * n_ + row_in(slot)] = row_in(slot) == row ? inverse
                                                       : is_left(slot)     ? a_[0][slot] * inverse
                                                                           : a_[0][slot];
    }

    // In each round every warp finishes its first column, and then the others move up, which keeps the code
    // to one short loop. The pivot's warp publishes before it updates its other columns.
    __device__ void eliminate(int first) {
        const int end = min(n_, first + warps * width);
        Column multipliers{};
        int pivot_row = 0;
#pragma unroll 1
        for (int k = first, live = divide_up(end - first, warps); live > 0; --live) {
#pragma unroll 1
            for (int owner = 0; owner < warps && k < end; ++owner, ++k) {
                if (warp_number() >= owner) subtract(a_[0], multipliers, value_in_row(a_[0], pivot_row));
                if (warp_number() == owner) publish_step(k);
                update_later(live, multipliers, pivot_row);
                __syncthreads();
                pivot_row = row_of(shared_.pivot_key[k]);
                use_up(pivot_row);
#pragma unroll
                for (int slot = 0; slot < slots; ++slot)
                    multipliers[slot] = shared_.multipliers[k % 2][row_in(slot)];
            }
#pragma unroll
            for (int c = 0; c + 1 < width; ++c) a_[c] = a_[c + 1];
        }
    }

    CellFactors cell_;
    int n_;
    Published<slots>& shared_;
    Column a_[width];
    unsigned is_left_ = 0;  // a bit for each of the lane's rows that has not been a pivot
};

template <int slots, int warps, int width, int resident>
__global__ void __launch_bounds__(warps* warp_threads, resident)
    factorise_kernel(CellInput input, CellFactors cells) {
    __shared__ Published<slots> shared;
    const CellFactors cell = cells.from(blockIdx.x);
    Elimination<slots, warps, width> elimination(cell, shared);
    const bool is_finite = input.position != nullptr ? elimination.template load<true>(input)
                                                     : elimination.template load<false>(input);
    const CellOutcome outcome = !is_finite                ? CellOutcome::not_finite
                                : elimination.factorise() ? CellOutcome::solved
                                                          : CellOutcome::singular;
    if (threadIdx.x == 0) *cell.outcomes = outcome;
}

template <int slots, int warps, int width, int resident>
void factorise_with(const Device& device, const CellInput& input, const CellFactors& cells) {
    launch(device.context(), {cells.count, warps * warp_threads},
           factorise_kernel<slots, warps, width, resident>, input, cells);
}

}  // namespace

void factorise_cells(const Device& device, const CellInput& input, const CellFactors& cells) {
    const int n = cells.size;
    const auto factorise = n <= 12    ? factorise_with<1, 1, 12, 16>
                           : n <= 32  ? factorise_with<1, 2, 16, 8>
                           : n <= 56  ? factorise_with<2, 8, 7, 4>
                           : n <= 96  ? factorise_with<3, 8, 12, 2>
                           : n <= 144 ? factorise_with<5, 8, 18, 1>
                                      : factorise_with<8, 16, 4, 1>;
    factorise(device, input, cells);
}

}  // namespace krylith::cuda
