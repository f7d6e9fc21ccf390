#include "tests/solver/hard_systems.hpp"

#include <algorithm>
#include <numbers>

#include <fmt/format.h>

namespace krylith::test {
namespace {

class Drawing {
public:
    Drawing(std::uint64_t seed, int most_rows) : seed_(seed) {
        const int rows = static_cast<int>(one_in(4) ? most_rows : 4 * std::pow(most_rows / 4.0, uniform()));
        draw_matrix(rows);
        draw_solution();
        if (!system.is_singular && one_in(3)) add_penalties();
        if (!system.is_singular && one_in(5)) make_a_row_dependent();
        const bool has_like_rows = !system.is_singular && one_in(6);
        if (has_like_rows) make_two_rows_alike();
        system.b = times(system.A, system.x);
        if (system.is_singular && one_in(2)) spoil_b();
        system.unit.assign(system.x.size(), 1);
        if (one_in(2)) scale_rows();
        // How alike two rows are depends on the units, so no one equilibration could be the yardstick.
        if (one_in(2) && !has_like_rows) scale_columns();
        if (one_in(5)) shuffle_rows();
    }

    HardSystem system;

private:
    double uniform() { return (random_number(seed_, draws_++) + 1) / 2; }
    int below(int count) { return std::min(count - 1, static_cast<int>(uniform() * count)); }
    bool one_in(int count) { return below(count) == 0; }
    void note(const std::string& step) { system.recipe += step + "; "; }

    void draw_matrix(int rows) {
        const int dimensions = 1 + below(3);
        const int side = std::max(2, static_cast<int>(std::pow(rows, 1.0 / dimensions)));
        note(fmt::format("{} points in each of {} dimensions", side, dimensions));
        system.is_well_conditioned = side <= 300;
        switch (below(7)) {
            case 0: system.A = laplacian(side, dimensions); return note("diffusion");
            case 1: return convection(side, dimensions);
            case 2: return indefinite(side, dimensions);
            case 3: return jumps(side, dimensions);
            case 4: return saddle_point(side, dimensions);
            case 5: return scattered(rows);
            default: return closed_box(side, dimensions);
        }
    }

    void convection(int side, int dimensions) {
        const double peclet = std::pow(10, 2 * uniform() - 1);
        system.A =
            laplacian(side, dimensions, Walls::held, [&](int i, int j) { return j < i ? 1 + peclet : 1; });
        note(fmt::format("upwind convection of {:.1e}", peclet));
    }

    void indefinite(int side, int dimensions) {
        const double shift = 4 * dimensions * std::pow(uniform(), 3);
        system.A = shifted(laplacian(side, dimensions), -shift);
        double nearest = INFINITY;
        for (int mode = 0; mode < system.A.rows(); ++mode) {
            double eigenvalue = -shift;
            for (int axis = 0, rest = mode; axis < dimensions; ++axis, rest /= side)
                eigenvalue += 2 - 2 * std::cos(std::numbers::pi * (rest % side + 1) / (side + 1));
            nearest = std::min(nearest, std::abs(eigenvalue));
        }
        system.is_well_conditioned = nearest > 1e-4;
        note(fmt::format("less {:.3g} on the diagonal", shift));
    }

    void jumps(int side, int dimensions) {
        const double contrast = std::pow(10, 12 * uniform());
        const int layer = 1 + below(static_cast<int>(std::pow(side, dimensions)) / 3 + 1);
        const auto at = [&](int i) { return i / layer % 2 == 1 ? contrast : 1; };
        system.A =
            laplacian(side, dimensions, Walls::held, [&](int i, int j) { return std::min(at(i), at(j)); });
        system.is_well_conditioned = system.is_well_conditioned && contrast < 10;
        note(fmt::format("layers of {} with a contrast of {:.1e}", layer, contrast));
    }

    void saddle_point(int side, int dimensions) {
        Sparse& A = system.A = shifted(laplacian(side, dimensions), 0.1);
        for (int i = 0, points = A.rows(); i + 1 < points; i += 5) {
            A.push_back({{i, 1}, {i + 1, -0.5}});
            A[i][A.rows() - 1] = 1;
            A[i + 1][A.rows() - 1] = -0.5;
        }
        note("with constraints");
    }

    void scattered(int rows) {
        Sparse& A = system.A = Sparse(rows);
        for (int i = 0; i < rows; ++i) {
            for (int k = 0; k < 4; ++k) A[i][std::clamp(i + below(61) - 30, 0, rows - 1)] = 2 * uniform() - 1;
            A[i][i] = one_in(2) ? 4.5 : -4.5;
        }
        system.is_well_conditioned = true;
        note(fmt::format("or rather {} random dominant rows", rows));
    }

    void closed_box(int side, int dimensions) {
        const double leak = one_in(3) ? std::pow(10, -4 - 10 * uniform()) : 0;
        system.A = shifted(laplacian(side, dimensions, Walls::closed), leak);
        system.is_singular = leak == 0;
        system.is_well_conditioned = false;
        note(fmt::format("closed, with a leak of {:.1e}", leak));
    }

    void draw_solution() {
        const int shape = below(3), n = system.A.rows();
        for (int i = 0; i < n; ++i)
            system.x.push_back(shape == 0   ? 1 + std::sin(i) / 2
                               : shape == 1 ? 2 * uniform() - 1
                                            : 1 + std::sin(3.0 * i / n));
        note(fmt::format("solution {}", shape));
    }

    void add_penalties() {
        const double penalty = std::pow(10, 6 + 24 * uniform());
        const int count = 1 + below(system.A.rows() / 8 + 1);
        // To hold both unknowns of a constraint would change the unit that equilibrates its multiplier.
        const bool has_constraints = system.recipe.find("constraints") != std::string::npos;
        for (int i = 0; i < count; ++i)
            if (!has_constraints || i % 5 != 1) system.A[i][i] += penalty;
        // Holding some unknowns moves the eigenvalues, which only a definite matrix is sure to bear.
        if (system.recipe.find("on the diagonal") != std::string::npos) system.is_well_conditioned = false;
        note(fmt::format("a penalty of {:.1e} on {} rows", penalty, count));
    }

    void make_a_row_dependent() {
        Sparse& A = system.A;
        const int n = A.rows();
        const double share = one_in(3) ? 0 : 0.25;
        A[n - 1].clear();
        for (const auto& [j, value] : A[0]) A[n - 1][j] += share * value;
        for (const auto& [j, value] : A[(n - 1) / 2]) A[n - 1][j] += 2 * share * value;
        system.is_singular = true;
        system.is_well_conditioned = false;
        note(share == 0 ? "a zero row" : "a dependent row");
    }

    void make_two_rows_alike() {
        Sparse& A = system.A;
        const int i = below(A.rows() - 1);
        const double gap = std::pow(10, -6 - 9 * uniform());
        for (auto& [j, value] : A[i + 1]) value *= gap;
        for (const auto& [j, value] : A[i]) A[i + 1][j] += value;
        system.is_well_conditioned = false;
        note(fmt::format("row {} within {:.1e} of the next", i, gap));
    }

    void spoil_b() {
        const double excess = std::pow(10, -6 * uniform());
        system.b.back() += excess * largest_of(system.b);
        system.is_consistent = false;
        note(fmt::format("b off by {:.1e}", excess));
    }

    // A unit for each field, for each stretch of rows, or for each row.
    std::vector<double> draw_units(const char* of) {
        const int n = system.A.rows(), pattern = below(3), fields = 2 + below(3);
        const double decades = 16 * uniform();
        std::vector<double> choices(pattern == 2 ? n : fields), units(n);
        for (double& unit : choices) unit = std::pow(10, decades * (uniform() - 0.5));
        for (int i = 0; i < n; ++i)
            units[i] = choices[pattern == 0 ? i % fields : pattern == 1 ? i * fields / n : i];
        note(fmt::format("{} over {:.0f} decades in pattern {}", of, decades, pattern));
        return units;
    }

    void scale_rows() {
        const std::vector<double> units = draw_units("rows");
        for (int i = 0; i < system.A.rows(); ++i) {
            for (auto& [j, value] : system.A[i]) value *= units[i];
            system.b[i] *= units[i];
        }
    }

    void scale_columns() {
        system.unit = draw_units("columns");
        for (int i = 0; i < system.A.rows(); ++i) {
            for (auto& [j, value] : system.A[i]) value /= system.unit[j];
            system.x[i] *= system.unit[i];
        }
    }

    void shuffle_rows() {
        for (int i = 1; i < system.A.rows(); ++i) {
            const int other = below(i + 1);
            std::swap(system.A[i], system.A[other]);
            std::swap(system.b[i], system.b[other]);
        }
        note("rows shuffled");
    }

    std::uint64_t seed_;
    std::int64_t draws_ = 0;
};

}  // namespace

double HardSystem::error_of(const std::vector<double>& found) const {
    std::vector<double> given(x.size()), exact(x.size()), difference(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
        given[i] = found[i] / unit[i];
        exact[i] = x[i] / unit[i];
        difference[i] = given[i] - exact[i];
    }
    return std::max(relative_distance(given, exact), largest_of(difference) / largest_of(exact));
}

HardSystem draw_hard_system(std::uint64_t seed, int most_rows) {
    return Drawing(scramble(seed), most_rows).system;
}

}  // namespace krylith::test
