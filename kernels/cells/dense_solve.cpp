#include <array>

#include "kernels/cells/check.hpp"
#include "kernels/cells/on_cpu.hpp"

namespace krylith {
namespace {

using CellVector = std::array<double, largest_cell>;

// Takes from `rows` unknowns their rows' products with the known ones in [begin, end), a multiple of four.
template <int rows>
void subtract_known(const double* row, std::size_t n, const double* x, int begin, int end, double* unknowns) {
    Four sums[rows] = {};  // NOLINT(*-avoid-c-arrays): a template would drop the attributes
    for (int j = begin; j < end; j += 4)
        for (int r = 0; r < rows; ++r) sums[r] += four_at(row + r * n + j) * four_at(x + j);
    for (int r = 0; r < rows; ++r) unknowns[r] -= sum_of(sums[r]);
}

// Four rows at a time, or at last one. `next` is what will be read afterwards.
void substitute(const CellFactors& cell, const double* b, double* __restrict x, const double* next) {
    const int n = cell.size, odd = n % 4;
    const auto row = [&](int i) { return cell.factors + std::size_t(i) * n; };
    for (int i = 0; i < n; ++i) x[i] = b[cell.pivot_rows[i]];
    const auto forward = [&]<int rows>(int i, int known) {
        prefetch(next + std::size_t(i) * n / 2, rows * n / 2);
        subtract_known<rows>(row(i), n, x, 0, known, x + i);
        for (int k = i; k < i + rows; ++k)
            for (int j = known; j < k; ++j) x[k] -= row(k)[j] * x[j];
    };
    const auto backward = [&]<int rows>(int i, int known) {
        prefetch(next + (cell.area() + std::size_t(n - rows - i) * n) / 2, rows * n / 2);
        subtract_known<rows>(row(i), n, x, known, n, x + i);
        for (int k = i + rows - 1; k >= i; --k) {
            for (int j = known - 1; j > k; --j) x[k] -= row(k)[j] * x[j];
            x[k] *= row(k)[k];
        }
    };
    for (int i = 0; i < n - odd; i += 4) forward.operator()<4>(i, i);
    for (int i = n - odd; i < n; ++i) forward.operator()<1>(i, n - odd);
    for (int i = n - 4; i >= odd; i -= 4) backward.operator()<4>(i, i + 4);
    for (int i = odd - 1; i >= 0; --i) backward.operator()<1>(i, odd);
}

void substitute_transposed(const CellFactors& cell, const double* b, double* x) {
    const int n = cell.size;
    CellVector y;
    std::copy_n(b, n, y.begin());
    const double* row = cell.factors;
    for (int k = 0; k < n; ++k, row += n) {
        const double known = y[k] *= row[k];
        for (int j = k + 1; j < n; ++j) y[j] -= row[j] * known;
    }
    for (int k = n - 1; k >= 0; --k) {
        row -= n;
        const double known = x[cell.pivot_rows[k]] = y[k];
        for (int j = 0; j < k; ++j) y[j] -= row[j] * known;
    }
}

const double* next_factors(const CellFactors& cells) {
    return cells.factors + (cells.count > 1 ? cells.area() : 0);
}

CellCheck check_answer(const CellFactors& cell, const double* b, const double* x, double* residual,
                       const CellCheck& before) {
    const int n = cell.size;
    double largest_x = 0;
    for (int j = 0; j < n; ++j) largest_x = std::max(largest_x, std::abs(x[j]));
    CellCheck found(largest_x, before);
    for (int i = 0; i < n; ++i) {
        const double* a = cell.matrices + std::size_t(i) * n;
        prefetch(next_factors(cell) + std::size_t(i) * n, n);
        Four products{}, sizes{}, entries{};
        int j = 0;
        for (; j + 4 <= n; j += 4) {
            const Four value = four_at(a + j), term = value * four_at(x + j);
            products += term, sizes += term > -term ? term : -term,
                entries += value > -value ? value : -value;
        }
        double product = sum_of(products), terms = sum_of(sizes), sum = sum_of(entries);
        for (; j < n; ++j) product += a[j] * x[j], terms += std::abs(a[j] * x[j]), sum += std::abs(a[j]);
        found.add_row(residual[i] = b[i] - product, b[i], terms, sum);
    }
    return found;
}

// These two take the first of `cell`.
KRYLITH_WITH_FMA CellOutcome solve_cell(const CellFactors& cell, const double* b, double* answer) {
    const int n = cell.size;
    CellOutcome outcome = *cell.outcomes;
    CellVector x, residual, correction;
    std::fill_n(x.begin(), n, 0.0);
    CellCheck check;
    bool goes_on = outcome == CellOutcome::solved;
    for (int round = 0; round <= most_cell_refinements && goes_on; ++round) {
        substitute(cell, round == 0 ? b : residual.data(), correction.data(), cell.matrices);
        for (int i = 0; i < n; ++i) x[i] += correction[i];
        check = check_answer(cell, b, x.data(), residual.data(), check);
        outcome = check.outcome();
        goes_on = check.wants_refinement();
    }
    for (int i = 0; i < n; ++i) answer[i] = outcome == CellOutcome::solved ? x[i] : 0;
    return outcome;
}

KRYLITH_WITH_FMA void substitute_cell(const CellFactors& cell, bool is_transposed, const double* b,
                                      double* x) {
    if (is_transposed) return substitute_transposed(cell, b, x);
    substitute(cell, b, x, next_factors(cell));
}

// work(system, that system and those after it, where its vectors begin)
template <class Work>
void for_each_cell(const Device& device, const CellFactors& cells, const Work& work) {
    share_cells(device, threads_for_cells(device, cells.count, cells.area()), cells.count,
                [&](int, Index begin, Index end) {
                    for (Index system = begin; system < end; ++system)
                        work(system, cells.from(system, end - system), std::size_t(system) * cells.size);
                });
}

}  // namespace

void solve_cells(const Device& device, const CellFactors& cells, const double* b, double* x,
                 CellOutcome* outcomes) {
    if (device.is_gpu()) return cuda::solve_cells(device, cells, b, x, outcomes);
    for_each_cell(device, cells, [&](Index system, const CellFactors& cell, std::size_t first) {
        outcomes[system] = solve_cell(cell, b + first, x + first);
    });
}

void substitute_cells(const Device& device, const CellFactors& cells, bool is_transposed, const double* b,
                      double* x) {
    if (device.is_gpu()) return cuda::substitute_cells(device, cells, is_transposed, b, x);
    for_each_cell(device, cells, [&](Index, const CellFactors& cell, std::size_t first) {
        substitute_cell(cell, is_transposed, b + first, x + first);
    });
}

}  // namespace krylith
