// Crout's method, four steps at a time, so that each entry is summed in a register and stored once.
#include <array>
#include <cstring>
#include <vector>

#include "kernels/cells/check.hpp"
#include "kernels/cells/on_cpu.hpp"

// NOLINTBEGIN(*-avoid-c-arrays): a template's argument would lose the attributes of Four
namespace krylith {
namespace {

constexpr int panel = 4;

// Rows and columns are padded with zeros to whole panels, and one more.
class CellElimination {
public:
    explicit CellElimination(int size)
        : n_(size),
          stride_((divide_up(size, panel) + 1) * panel),
          a_(std::size_t(stride_) * stride_ / panel) {}

    CellOutcome factorise(const CellInput& input, Index system, const CellFactors& cell, bool has_next) {
        load(input, input.values + system * input.values_each);
        if (cell.matrices != nullptr) store(cell.matrices);
        if (const CellOutcome found = weigh_rows(); found != CellOutcome::solved) return found;
        bool leads = true;
        for (int i = 0; i + 1 < n_; ++i) leads = leads && diagonal_leads(row(0), stride_, i);
        bonus_ = leads ? 1 << diagonal_bonus_exponent : 1;
        for (int i = 0; i < n_; ++i) cell.pivot_rows[i] = static_cast<std::uint8_t>(i);
        for (int first = 0; first < n_; first += panel) {
            update_columns(first);
            Four largest;
            weigh_panel(first, first, largest, [](Four&, const double*) {});
            for (int k = first; k < std::min(first + panel, n_); ++k) {
                if (!take_step(first, k, largest, cell.pivot_rows)) return CellOutcome::singular;
                const std::size_t share = input.values_each / n_, done = std::size_t(k) * n_;
                prefetch(cell.factors + done, n_);
                if (!has_next) continue;
                prefetch(input.values + (system + 1) * input.values_each + k * share, share);
                if (cell.matrices != nullptr) prefetch(cell.matrices + cell.area() + done, n_);
            }
            update_rows(first);
        }
        store(cell.factors);
        return CellOutcome::solved;
    }

private:
    double* row(int i) { return reinterpret_cast<double*>(a_.data()) + std::size_t(i) * stride_; }

    void load(const CellInput& input, const double* values) {
        const int n = n_;
        const double factor = input.factor;
        for (int i = 0; i < n; ++i) {
            double* __restrict a = row(i);
            four_at(a + stride_ - panel) = four_at(a + stride_ - panel - panel) = Four{};
            if (input.position != nullptr)
                for (int j = 0; j < n; ++j) {
                    const Index place = input.position[i * n + j];
                    a[j] = place < 0 ? 0 : factor * values[place];
                }
            else if (input.is_by_rows)
                for (int j = 0; j < n; ++j) a[j] = factor * values[i * n + j];
            else
                for (int j = 0; j < n; ++j) a[j] = factor * values[j * n + i];
            a[i] += input.identity;
        }
        std::fill(row(n), row(stride_), 0.0);
    }

    void store(double* to) {
        for (int i = 0; i < n_; ++i) std::memcpy(to + std::size_t(i) * n_, row(i), n_ * sizeof(double));
    }

    // Rows are weighed by the inverses of their sizes when a pivot is chosen.
    CellOutcome weigh_rows() {
        bool has_zero_row = false;
        for (int i = 0; i < n_; ++i) {
            Four sums{};
            for (int j = 0; j < n_; j += panel) {
                const Four a = four_at(row(i) + j);
                sums += a > -a ? a : -a;
            }
            const double sum = sum_of(sums);
            if (!std::isfinite(sum)) return CellOutcome::not_finite;
            has_zero_row |= !std::isfinite(weight_[i] = 1 / sum);
        }
        return has_zero_row ? CellOutcome::singular : CellOutcome::solved;
    }

    // A tile's entries, less the products of L and U over the first `steps`.
    template <int rows, int fours>
    void sum_tile(int i, int j, int steps, Four (&sums)[rows][fours]) {
        const std::size_t stride = stride_;
        double *lower = row(i), *upper = row(0) + j;
        for (int r = 0; r < rows; ++r)
            for (int c = 0; c < fours; ++c)
                sums[r][c] = four_at(lower + r * stride + j + std::ptrdiff_t{c} * panel);
        for (int t = 0; t < steps; ++t, upper += stride)
#pragma GCC unroll 8
            for (int r = 0; r < rows; ++r)
                for (int c = 0; c < fours; ++c)
                    sums[r][c] -= lower[r * stride + t] * four_at(upper + std::ptrdiff_t{c} * panel);
    }

    void update_columns(int first) {
        for (int i = first; i < n_; i += 2 * panel) {
            Four sums[2 * panel][1];
            sum_tile(i, first, first, sums);
            for (int r = 0; r < 2 * panel; ++r) four_at(row(i + r) + first) = sums[r][0];
        }
    }

    void update_rows(int first) {
        for (int j = first + panel; j < n_; j += 2 * panel) {
            Four sums[panel][2];
            sum_tile(first, j, first, sums);
#pragma GCC unroll 4
            for (int r = 0; r < panel; ++r)
                for (int c = 0; c < 2; ++c) {
                    for (int t = 0; t < r; ++t) sums[r][c] -= row(first + r)[first + t] * sums[t][c];
                    four_at(row(first + r) + j + std::ptrdiff_t{c} * panel) = sums[r][c];
                }
        }
    }

    // Changes the panel's rows from `top` on, and finds the largest weighed entry in each of its columns.
    template <class Change>
    void weigh_panel(int first, int top, Four& largest, const Change& change) {
        Four best{};
        double* a = row(top) + first;
        for (int i = top, n = n_, stride = stride_; i < n; ++i, a += stride) {
            Four values = four_at(a);
            change(values, a);
            four_at(a) = values;
            values *= weight_[i];
            values = values > -values ? values : -values;
            best = values > best ? values : best;
        }
        largest = best;
    }

    bool is_trusted(int k) {
        const double weighed = std::abs(row(k)[k] * weight_[k]);
        constexpr double least = 1.0 / (1 << -trusted_pivot_exponent);
        if (weighed >= least) return true;
        double largest = 0;
        for (int t = 0; t < k; ++t) largest = std::max(largest, std::abs(row(t)[k] * weight_[t]));
        return weighed >= least * largest;
    }

    // The columns that it borrows are padding, which no other column depends on.
    bool is_rounding(int k) { return pivot_is_rounding(row(0), stride_, stride_ - 2, k); }

    bool take_step(int first, int k, Four& largest, std::uint8_t* pivot_rows) {
        const int c = k - first;
        const double best = largest[c];
        if (!(best > 0)) return false;
        int chosen = k;
        if (!(bonus_ * std::abs(row(k)[k] * weight_[k]) >= best))
            while (std::abs(row(chosen)[k] * weight_[chosen]) != best) ++chosen;
        if (chosen != k) {
            for (int j = 0; j < n_; j += panel) {
                const Four moved = four_at(row(k) + j);
                four_at(row(k) + j) = four_at(row(chosen) + j);
                four_at(row(chosen) + j) = moved;
            }
            std::swap(weight_[k], weight_[chosen]);
            std::swap(pivot_rows[k], pivot_rows[chosen]);
        }
        if (!is_trusted(k) && is_rounding(k)) return false;
        const double inverse = 1 / row(k)[k];
        const Four columns{0, 1, 2, 3}, above = columns > c ? four_at(row(k) + first) * inverse : Four{},
                                        scales = columns == c ? Four{} + inverse : Four{} + 1;
        row(k)[k] = inverse;
        weigh_panel(first, k + 1, largest,
                    [&](Four& values, const double* a) { values = values * scales - a[c] * above; });
        return true;
    }

    int n_, stride_;
    double bonus_ = 1;
    struct alignas(32) Aligned {
        std::array<double, panel> values;
    };
    std::vector<Aligned> a_;
    std::array<double, largest_cell> weight_{};
};

KRYLITH_WITH_FMA void factorise_range(CellElimination& elimination, const CellInput& input,
                                      const CellFactors& cells, Index begin, Index end) {
    for (Index system = begin; system < end; ++system)
        cells.outcomes[system] = elimination.factorise(input, system, cells.from(system), system + 1 < end);
}

}  // namespace

void factorise_cells(const Device& device, const CellInput& input, const CellFactors& cells) {
    if (device.is_gpu()) return cuda::factorise_cells(device, input, cells);
    const int threads = threads_for_cells(device, cells.count, cells.area());
    std::vector<CellElimination> workspaces(threads, CellElimination(cells.size));
    share_cells(device, threads, cells.count, [&](int part, Index begin, Index end) {
        factorise_range(workspaces[part], input, cells, begin, end);
    });
}

}  // namespace krylith
// NOLINTEND(*-avoid-c-arrays)
