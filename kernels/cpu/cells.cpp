// Each thread takes whole systems, and works on one at a time in its cache.
#include "kernels/cells.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#if defined(__x86_64__) && !defined(__clang__)
#define KRYLITH_WITH_FMA [[gnu::flatten]] __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define KRYLITH_WITH_FMA
#endif

namespace krylith {
namespace {

constexpr int steps_together = 4, rows_together = 8;

using CellVector = std::array<double, largest_cell>;
using Four [[gnu::vector_size(4 * sizeof(double)), gnu::aligned(sizeof(double)), gnu::may_alias]] = double;

Four& four_at(double* first) { return *reinterpret_cast<Four*>(first); }

// Waiting for memory would take as long as the arithmetic, so each step asks for a part of what comes later.
void prefetch(const double* first, std::size_t count) {
    for (std::size_t k = 0; k < count; k += 8) __builtin_prefetch(first + k, 0, 2);
}

// Columns are padded with zeros to whole groups of rows.
class CellElimination {
public:
    explicit CellElimination(int size)
        : n_(size),
          height_(divide_up(size, rows_together) * rows_together),
          a_(std::size_t(height_) / rows_together * size) {}

    CellOutcome factorise(const CellInput& input, Index system, const CellFactors& cell, bool has_next) {
        load(input, system);
        store(cell.matrices);
        if (const CellOutcome found = equilibrate(); found != CellOutcome::solved) return found;
        for (int first = 0; first < n_; first += steps_together) {
            const int end = std::min(first + steps_together, n_);
            for (int k = first; k < end; ++k) {
                if (!take_step(k, end, cell.pivot_rows)) return CellOutcome::singular;
                const std::size_t share = input.values_each / n_, done = std::size_t(k) * n_;
                prefetch(cell.factors + done, n_);
                if (!has_next) continue;
                prefetch(input.values + (system + 1) * input.values_each + k * share, share);
                prefetch(cell.matrices + cell.area() + done, n_);
            }
            if (end < n_) update_from(end, cell.pivot_rows + first);
        }
        store(cell.factors);
        return CellOutcome::solved;
    }

private:
    double* column(int j) { return reinterpret_cast<double*>(a_.data()) + std::size_t(j) * height_; }

    void load(const CellInput& input, Index system) {
        const double* values = input.values + system * input.values_each;
        const std::size_t row_stride = input.is_by_rows ? n_ : 1, column_stride = input.is_by_rows ? 1 : n_;
        for (int j = 0; j < n_; ++j) {
            double* a = column(j);
            std::fill(a + n_, a + height_, 0.0);
            if (input.position != nullptr) {
                for (int i = 0; i < n_; ++i) a[i] = input.at(system, n_, i, j);
            } else {
                for (int i = 0; i < n_; ++i) a[i] = input.factor * values[i * row_stride + j * column_stride];
                a[j] += input.identity;
            }
        }
    }

    void store(double* to) {
        for (int j = 0; j < n_; ++j) std::memcpy(to + std::size_t(j) * n_, column(j), n_ * sizeof(double));
    }

    // Rows are weighed by the inverses of their sizes when a pivot is chosen; a weight of zero marks one as
    // used.
    CellOutcome equilibrate() {
        std::fill_n(weight_.begin(), height_, 0.0);
        for (int j = 0; j < n_; ++j)
            for (int i = 0; i < height_; ++i) weight_[i] += std::abs(column(j)[i]);
        if (!std::all_of(weight_.begin(), weight_.begin() + n_,
                         [](double sum) { return std::isfinite(sum); }))
            return CellOutcome::not_finite;
        for (int i = 0; i < n_; ++i)
            if (!std::isfinite(weight_[i] = 1 / weight_[i])) return CellOutcome::singular;
        for (int group = 0; group < height_ / rows_together; ++group)
            rows_left_[group] = std::min(rows_together, n_ - group * rows_together);
        return CellOutcome::solved;
    }

    double largest_in(double* a) {
        Four best{}, least{};
        for (int i = 0, height = height_; i < height; i += 4) {
            const Four value = four_at(a + i) * four_at(&weight_[i]);
            best = value > best ? value : best;
            least = value < least ? value : least;
        }
        best = best > -least ? best : -least;
        return std::max(std::max(best[0], best[1]), std::max(best[2], best[3]));
    }

    // Updates the columns before `end`.
    bool take_step(int k, int end, std::uint8_t* pivot_rows) {
        double* a = column(k);
        const double best = largest_in(a);
        if (!(best > 0)) return false;
        int row = k;  // the likeliest
        if (std::abs(a[row] * weight_[row]) != best)
            for (row = 0; std::abs(a[row] * weight_[row]) != best;) ++row;
        pivot_rows[k] = static_cast<std::uint8_t>(row);
        if (best < 1.0 / (1 << -trusted_pivot_exponent) &&
            pivot_is_rounding(column(0), height_, pivot_rows, k, a[row]))
            return false;
        weight_[row] = 0;
        --rows_left_[row / rows_together];
        const double inverse = 1 / a[row];
        double* l = multipliers_[k % steps_together].data();
        const int height = height_;
        for (int i = 0; i < height; i += 4) {
            const auto is_left = four_at(&weight_[i]) > 0;
            four_at(l + i) = is_left ? four_at(a + i) * inverse : Four{};
            four_at(a + i) = is_left ? four_at(l + i) : four_at(a + i);
        }
        a[row] = inverse;
        for (int j = k + 1; j < end; ++j) {
            double* later = column(j);
            const double above = later[row];
            for (int i = 0; i < height; i += 4) four_at(later + i) -= four_at(l + i) * above;
        }
        return true;
    }

    // Applies the last few steps together, so that each entry is loaded and stored once for all of them.
    void update_from(int first, const std::uint8_t* rows) {
        for (int s = 0; s < steps_together; ++s) {
            for (int j = first; j < n_; ++j) above_[s][j] = column(j)[rows[s]];
            for (int t = 0; t < s; ++t)
                for (int j = first; j < n_; ++j) above_[s][j] -= multipliers_[t][rows[s]] * above_[t][j];
        }
        for (int i = 0; i < height_; i += rows_together) {
            if (rows_left_[i / rows_together] == 0) continue;
            Four upper[steps_together],
                lower[steps_together];  // NOLINT(*-avoid-c-arrays): a template would drop the attributes
            for (int s = 0; s < steps_together; ++s)
                upper[s] = four_at(&multipliers_[s][i]), lower[s] = four_at(&multipliers_[s][i + 4]);
            double* a = column(first) + i;
            const int n = n_,
                      height = height_;  // the stores might change the members, for all the compiler knows
            for (int j = first; j < n; ++j, a += height) {
                Four top = four_at(a), bottom = four_at(a + 4);
                for (int s = 0; s < steps_together; ++s)
                    top -= upper[s] * above_[s][j], bottom -= lower[s] * above_[s][j];
                four_at(a) = top, four_at(a + 4) = bottom;
            }
        }
        for (int s = 0; s < steps_together; ++s)
            for (int j = first; j < n_; ++j) column(j)[rows[s]] = above_[s][j];
    }

    int n_, height_;
    struct alignas(64) Line {
        std::array<double, rows_together> values;
    };
    std::vector<Line> a_;
    alignas(32) CellVector weight_{};
    alignas(32) std::array<CellVector, steps_together> multipliers_{}, above_{};
    std::array<int, largest_cell / rows_together> rows_left_{};
};

// Overwrites y, and adds the solution to x. Rows that are done take no further part, so what they gather
// does no harm.
void add_solution(const CellFactors& cell, double* __restrict y, double* __restrict x) {
    const int n = cell.size;
    CellVector known;
    for (int k = 0; k < n; ++k) {
        const double* __restrict l = cell.factors + std::size_t(k) * n;
        prefetch(cell.matrices + std::size_t(k) * n, n);
        const double value = known[cell.pivot_rows[k]] = y[cell.pivot_rows[k]];
        for (int i = 0; i < n; ++i) y[i] -= l[i] * value;
    }
    for (int k = n - 1; k >= 0; --k) {
        const double* __restrict u = cell.factors + std::size_t(k) * n;
        const double value = known[cell.pivot_rows[k]] * u[cell.pivot_rows[k]];
        x[k] += value;
        for (int i = 0; i < n; ++i) known[i] -= u[i] * value;
    }
}

CellCheck check_answer(const CellFactors& cell, const double* b, const double* x,
                       double* __restrict residual) {
    const int n = cell.size;
    CellVector terms, sums;
    double largest_x = 0;
    for (int i = 0; i < n; ++i) residual[i] = b[i], terms[i] = sums[i] = 0;
    for (int j = 0; j < n; ++j) {
        const double* __restrict a = cell.matrices + std::size_t(j) * n;
        if (cell.count > 1) prefetch(cell.factors + cell.area() + std::size_t(j) * n, n);
        const double value = x[j], size = std::abs(value);
        largest_x = std::max(largest_x, size);
        for (int i = 0; i < n; ++i) {
            residual[i] -= a[i] * value;
            terms[i] += std::abs(a[i]) * size;
            sums[i] += std::abs(a[i]);
        }
    }
    CellCheck found;
    for (int i = 0; i < n; ++i) found.add_row(residual[i], b[i], terms[i], sums[i], largest_x);
    return found;
}

KRYLITH_WITH_FMA void factorise_range(CellElimination& elimination, const CellInput& input,
                                      const CellFactors& cells, Index begin, Index end) {
    for (Index system = begin; system < end; ++system)
        cells.outcomes[system] = elimination.factorise(input, system, cells.from(system), system + 1 < end);
}

// The first of `cell`.
KRYLITH_WITH_FMA CellOutcome solve_cell(const CellFactors& cell, const double* b, double* answer) {
    const int n = cell.size;
    CellOutcome outcome = *cell.outcomes;
    CellVector x, residual;
    std::fill_n(x.begin(), n, 0.0);
    std::copy_n(b, n, residual.begin());
    for (int round = 0; round <= most_cell_refinements && *cell.outcomes == CellOutcome::solved; ++round) {
        add_solution(cell, residual.data(), x.data());
        const CellCheck check = check_answer(cell, b, x.data(), residual.data());
        outcome = check.outcome();
        if (!check.wants_refinement() || outcome == CellOutcome::not_finite) break;
    }
    for (int i = 0; i < n; ++i) answer[i] = outcome == CellOutcome::solved ? x[i] : 0;
    return outcome;
}

// Waking a thread is worth some ten thousand entries.
int threads_for_cells(const Device& device, const CellFactors& cells) {
    return static_cast<int>(
        std::clamp<std::size_t>(cells.count * cells.area() / 10'000, 1, device.threads()));
}

}  // namespace

void factorise_cells(const Device& device, const CellInput& input, const CellFactors& cells) {
    if (device.is_gpu()) return cuda::factorise_cells(device, input, cells);
    const int threads = threads_for_cells(device, cells);
    std::vector<CellElimination> workspaces(threads, CellElimination(cells.size));
    const auto edge = [&](int part) { return static_cast<Index>(GlobalIndex{cells.count} * part / threads); };
#pragma omp parallel for schedule(static, 1) num_threads(device.threads()) if (threads > 1)
    for (int part = 0; part < threads; ++part)
        factorise_range(workspaces[part], input, cells, edge(part), edge(part + 1));
}

void solve_cells(const Device& device, const CellFactors& cells, const double* b, double* x,
                 CellOutcome* outcomes) {
    if (device.is_gpu()) return cuda::solve_cells(device, cells, b, x, outcomes);
#pragma omp parallel for schedule(static) \
    num_threads(device.threads()) if (threads_for_cells(device, cells) > 1)
    for (Index system = 0; system < cells.count; ++system) {
        const std::size_t first = std::size_t(system) * cells.size;
        outcomes[system] = solve_cell(cells.from(system, cells.count - system), b + first, x + first);
    }
}

}  // namespace krylith
