#include <climits>

#include <cuda_pipeline_primitives.h>

#include "kernels/cells/check.hpp"

// A block holds one system by rows in its shared memory, or in a workspace if it is too large for that. The
// first warp factorises a panel of columns in its registers, while the others apply the panel before it to
// the rest of the matrix on the tensor cores.
namespace krylith::cuda {
namespace {

constexpr int panel = 8;
constexpr int logarithm_of_infinity = 0x7ff00000, key_of_zero = INT_MIN + 2 * largest_cell - 1;

// A candidate pivot's key is the logarithm of its size over its row's, but its last bits name the row.
__device__ int row_of(int key) { return ~key & (largest_cell - 1); }

// Rows and columns are padded with zeros to whole panels. Two more values in each row spread the rows over
// the banks, and the first of them holds its RowFacts, which so move with it.
constexpr int padded_size(int n) { return divide_up(n, panel) * panel; }
constexpr int row_stride(int n) { return padded_size(n) + 2; }
constexpr std::size_t room_for(int n) { return std::size_t(padded_size(n)) * row_stride(n); }

struct RowFacts {
    Magnitude size;
    int origin;
};

using PanelRow = double[panel];

__device__ double2& pair_from(double* first) { return *reinterpret_cast<double2*>(first); }

__device__ void read_row(double* from, PanelRow& to) {
#pragma unroll
    for (int c = 0; c < panel; c += 2) {
        const double2 pair = pair_from(from + c);
        to[c] = pair.x, to[c + 1] = pair.y;
    }
}
__device__ void write_row(const PanelRow& from, double* to) {
#pragma unroll
    for (int c = 0; c < panel; c += 2) pair_from(to + c) = {from[c], from[c + 1]};
}

// A warp's c += a b, for 8 by 8 values and a depth of 4. Lane 4 g + t holds a(g, t), b(t, g), and row g of c
// in columns 2 t and 2 t + 1.
__device__ void multiply_add(double2& c, double a, double b) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c.x), "+d"(c.y)
        : "d"(a), "d"(b));
#else
    for (int k = 0; k < 4; ++k) {
        const double left = team::from_lane(a, lane_number() / 4 * 4 + k);
        c.x += left * team::from_lane(b, lane_number() % 4 * 8 + k);
        c.y += left * team::from_lane(b, lane_number() % 4 * 8 + 4 + k);
    }
#endif
}

template <int slots>
struct Published {
    alignas(16) PanelRow pivot_rows[panel];  // their part in the latest panel
    int pivot_key[slots * warp_threads];     // of each step
};

// A lane takes up to `slots` rows, which are a warp apart.
template <int slots, bool is_in_shared_memory>
class Elimination {
public:
    __device__ Elimination(int size, double* room, Published<slots>& shared)
        : n_(size), padded_(padded_size(size)), a_(room), shared_(shared) {}

    __device__ CellOutcome factorise(const CellInput& input, Index system, const CellFactors& cell) {
        load(input, input.values + system * input.values_each);
        if (!form(input, cell.matrices)) return CellOutcome::not_finite;
        bool leads = true;
        for (int i = team::rank(); i + 1 < n_; i += team::size())
            leads = leads && diagonal_leads(a_, padded_ + 2, i);
        bonus_ = team::all(leads) ? diagonal_bonus_exponent * doubling : 0;
        eliminate();
        if (!invert_pivots(cell.pivot_rows)) return CellOutcome::singular;
        by_columns([&](int, int i, int j) { cell.factors[j * n_ + i] = row(i)[j]; });
        return CellOutcome::solved;
    }

private:
    __device__ double* row(int i) const { return a_ + i * (padded_ + 2); }
    __device__ RowFacts& facts(int i) const { return *reinterpret_cast<RowFacts*>(row(i) + padded_); }
    __device__ static int row_in(int slot) { return slot * warp_threads + lane_number(); }

    template <class Visit>
    __device__ void by_columns(const Visit& visit) const {
#pragma unroll 2
        for (int j = warp_number(); j < n_; j += team::warps())
#pragma unroll
            for (int slot = 0; slot < slots; ++slot)
                if (row_in(slot) < n_) visit(slot, row_in(slot), j);
    }

    // A warp takes a row or a column, whichever is contiguous.
    __device__ void load(const CellInput& input, const double* values) {
        for (int line = warp_number(); line < padded_; line += team::warps())
#pragma unroll
            for (int slot = 0; slot < slots; ++slot) {
                const int along = row_in(slot), entry = line * n_ + along;
                if (along >= padded_) continue;
                double* to = input.is_by_rows ? row(line) + along : row(along) + line;
                const int place = line >= n_ || along >= n_   ? -1
                                  : input.position != nullptr ? __ldg(input.position + entry)
                                                              : entry;
                if (is_in_shared_memory && place >= 0)
                    __pipeline_memcpy_async(to, values + place, sizeof(double));
                else
                    *to = place >= 0 ? values[place] : 0;
            }
        for (int i = team::rank(); i < padded_; i += team::size()) facts(i) = {0, i};
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
    }

    // False if a value is not finite.
    __device__ bool form(const CellInput& input, double* kept) {
        int largest[slots] = {};
        by_columns([&](int slot, int i, int j) {
            const double a = row(i)[j] = input.factor * row(i)[j] + (i == j ? input.identity : 0);
            if (kept != nullptr) kept[j * n_ + i] = a;
            largest[slot] = max(largest[slot], magnitude(a));
        });
        bool is_finite = true;
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) {
            if (row_in(slot) < n_) atomicMax(&facts(row_in(slot)).size, largest[slot]);
            is_finite = is_finite && largest[slot] < logarithm_of_infinity;
        }
        return team::all(is_finite);
    }

    __device__ void eliminate() {
        const int warp = warp_number(), warps = team::warps(), helpers = max(warps - 1, 1);
        for (int first = 0; first < n_; first += panel) {
            if (warp == 0) factorise_panel<slots>(first);
            if (first > 0 && warp >= warps - helpers)
                for (int j = first + panel * (warps - warp); j < n_; j += panel * helpers)
                    update(first - panel, j, first, panel);
            __syncthreads();
            finish_pivot_rows(first);
            __syncthreads();
            if (const int next = first + panel; next < n_)
                update(first, next, next + panel * warp, panel * warps);
            __syncthreads();
        }
    }

    // Rows stay in their registers, and only their places are exchanged.
    template <int held>
    __device__ void factorise_panel(int first) {
        constexpr int fewer = held - (is_in_shared_memory ? 1 : 4);
        if constexpr (fewer > 0)
            if (n_ - first <= fewer * warp_threads) return factorise_panel<fewer>(first);
        constexpr int used_up = -1;
        PanelRow a[held];
        int place[held], size[held];
#pragma unroll
        for (int slot = 0; slot < held; ++slot) {
            const int i = first + row_in(slot);
            place[slot] = i < n_ ? i : used_up;
            size[slot] = facts(min(i, n_ - 1)).size;
            read_row(row(min(i, n_ - 1)) + first, a[slot]);
        }
#pragma unroll
        for (int c = 0; c < panel; ++c) {
            const int k = first + c;
            if (k >= n_) break;
            int key = INT_MIN;
#pragma unroll
            for (int slot = 0; slot < held; ++slot) {
                const int own = magnitude(a[slot][c]), weight = (place[slot] == k ? bonus_ : 0) - size[slot];
                const int candidate =
                    (own == 0 ? key_of_zero : (own + weight) | (largest_cell - 1)) - place[slot];
                key = place[slot] == used_up ? key : max(key, candidate);
            }
            key = team::max_in_warp(key);
            const int chosen = row_of(key);
#pragma unroll
            for (int slot = 0; slot < held; ++slot) {
                if (place[slot] == chosen) write_row(a[slot], shared_.pivot_rows[c]);
                place[slot] = place[slot] == chosen ? used_up : place[slot] == k ? chosen : place[slot];
            }
            if (lane_number() == 0)
                shared_.pivot_key[k] = chosen == k && key > key_of_zero ? key - bonus_ : key;
            __syncwarp();
            PanelRow above;
            read_row(shared_.pivot_rows[c], above);
            const double inverse = __drcp_rn(above[c]);
#pragma unroll
            for (int slot = 0; slot < held; ++slot) a[slot][c] *= inverse;
#pragma unroll
            for (int later = c + 1; later < panel; ++later)
#pragma unroll
                for (int slot = 0; slot < held; ++slot) a[slot][later] -= a[slot][c] * above[later];
        }
#pragma unroll
        for (int slot = 0; slot < held; ++slot)
            if (place[slot] != used_up) write_row(a[slot], row(place[slot]) + first);
    }

    // A thread takes a column, exchanges its rows as the panel has, and after the panel solves for U.
    __device__ void finish_pivot_rows(int first) {
        const int steps = min(panel, n_ - first);
        int chosen[panel];
#pragma unroll
        for (int c = 0; c < panel; ++c) chosen[c] = c < steps ? row_of(shared_.pivot_key[first + c]) : 0;
        for (int j = team::rank(); j <= padded_; j += team::size()) {
            const bool is_in_panel = j >= first && j < first + panel;
            PanelRow u = {};
#pragma unroll
            for (int c = 0; c < panel; ++c) {
                if (c >= steps) break;
                u[c] = *(is_in_panel ? &shared_.pivot_rows[c][j - first] : row(chosen[c]) + j);
                if (!is_in_panel && chosen[c] != first + c) row(chosen[c])[j] = row(first + c)[j];
            }
            if (j >= first + panel && j < padded_)
#pragma unroll
                for (int c = 1; c < panel; ++c)
#pragma unroll
                    for (int t = 0; t < c; ++t) u[c] -= shared_.pivot_rows[c][t] * u[t];
#pragma unroll
            for (int c = 0; c < panel; ++c)
                if (c < steps) row(first + c)[j] = u[c];
        }
    }

    // Applies the panel at `first` to the tiles in the columns from j on, whose rows are `apart`.
    __device__ void update(int first, int j, int first_row, int apart) {
        const int group = lane_number() / 4, pair = lane_number() % 4 * 2;
        const double upper[2] = {-row(first + pair)[j + group], -row(first + pair + 1)[j + group]};
        const int own_row = group % 2 * 4 + group / 2;  // neighbours then use different banks
        constexpr int at_once = 3;
        for (int top = first_row; top < n_; top += at_once * apart) {
            double2 lower[at_once], sums[at_once];
#pragma unroll
            for (int t = 0; t < at_once; ++t) {
                double* values = row(top + (top + t * apart < n_ ? t * apart : 0) + own_row) + pair;
                lower[t] = pair_from(values + first), sums[t] = pair_from(values + j);
            }
#pragma unroll
            for (int t = 0; t < at_once; ++t) multiply_add(sums[t], lower[t].x, upper[0]);
#pragma unroll
            for (int t = 0; t < at_once; ++t) multiply_add(sums[t], lower[t].y, upper[1]);
#pragma unroll
            for (int t = 0; t < at_once; ++t)
                if (top + t * apart < n_) pair_from(row(top + t * apart + own_row) + pair + j) = sums[t];
        }
    }

    __device__ bool is_trusted(int k) const {
        const int key = shared_.pivot_key[k];
        if (key >= trusted_pivot_exponent * doubling) return true;
        int largest = key;
        for (int t = 0; t < k; ++t) largest = max(largest, magnitude(row(t)[k]) - facts(t).size);
        return key > key_of_zero && key > largest + std::int64_t{trusted_pivot_exponent * doubling};
    }

    // False if the system is singular.
    __device__ bool invert_pivots(std::uint8_t* pivot_rows) {
        bool all_trusted = true;
        for (int k = team::rank(); k < n_; k += team::size()) {
            pivot_rows[k] = facts(k).origin;
            if (is_trusted(k)) shared_.pivot_key[k] = 0;
            all_trusted = all_trusted && shared_.pivot_key[k] == 0;
        }
        if (team::all(all_trusted)) {
            for (int k = team::rank(); k < n_; k += team::size()) row(k)[k] = __drcp_rn(row(k)[k]);
            return team::all(true);
        }
        bool is_regular = true;
        for (int k = 0; k < n_ && is_regular && warp_number() == 0; ++k) {
            is_regular = shared_.pivot_key[k] == 0 || !pivot_is_rounding(a_, padded_ + 2, padded_, k);
            __syncwarp();
            if (lane_number() == 0) row(k)[k] = __drcp_rn(row(k)[k]);
        }
        return team::all(is_regular);
    }

    int n_, padded_, bonus_ = 0;
    double* a_;
    Published<slots>& shared_;
};

template <int slots, bool is_in_shared_memory>
__global__ void __launch_bounds__(block_threads, slots <= 3 ? 2 : 1)
    factorise_kernel(CellInput input, CellFactors cells, double* workspace) {
    extern __shared__ __align__(16) double cell_room[];
    __shared__ Published<slots> shared;
    Elimination<slots, is_in_shared_memory> elimination(
        cells.size, is_in_shared_memory ? cell_room : workspace + blockIdx.x * room_for(cells.size), shared);
    for (Index system = blockIdx.x; system < cells.count; system += gridDim.x) {
        const CellOutcome outcome = elimination.factorise(input, system, cells.from(system));
        if (threadIdx.x == 0) cells.outcomes[system] = outcome;
        if (is_in_shared_memory) return;
        __syncthreads();
    }
}

}  // namespace

void factorise_cells(const Device& device, const CellInput& input, const CellFactors& cells) {
    const int n = cells.size;
    const std::size_t bytes = room_for(n) * sizeof(double);
    if (n > 6 * warp_threads || bytes + sizeof(Published<6>) > team::most_shared_bytes(device)) {
        const int blocks = std::min(cells.count, device.context().multiprocessors());
        Array<double> workspace(device, blocks * room_for(n));
        return launch(device.context(), blocks, factorise_kernel<8, false>, input, cells, workspace.data());
    }
    const int warps = n <= 32 ? 1 : n <= 64 ? 2 : n <= 112 ? 4 : 8;
    const auto kernel = n <= 32   ? factorise_kernel<1, true>
                        : n <= 64 ? factorise_kernel<2, true>
                        : n <= 96 ? factorise_kernel<3, true>
                                  : factorise_kernel<6, true>;
    launch(device.context(), {cells.count, warps * warp_threads, bytes}, kernel, input, cells, nullptr);
}

}  // namespace krylith::cuda
