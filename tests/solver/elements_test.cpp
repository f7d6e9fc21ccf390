#include <array>

#include "solver/core/registry.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/precond/amg/discretisation.hpp"
#include "tests/solver/grids.hpp"
#include "tests/solver/sparse.hpp"

// Multigrid on what finite elements assemble.
namespace krylith::test {
namespace {

using Elements = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Elements, each_device(), device_name);

// Trilinear bricks in a box, each `growth` times as long as the one before on its axis.
struct Bricks {
    std::array<int, 3> cells;
    std::array<double, 3> growth{1, 1, 1};

    int nodes() const { return (cells[0] + 1) * (cells[1] + 1) * (cells[2] + 1); }
    std::array<int, 3> place(int node) const {
        return {node % (cells[0] + 1), node / (cells[0] + 1) % (cells[1] + 1),
                node / (cells[0] + 1) / (cells[1] + 1)};
    }
    // Of the derivative along p of node i's function, times that along q of node j's.
    double integral(int i, int p, int j, int q) const {
        double product = 1;
        for (int axis = 0; axis < 3; ++axis) {
            const int a = place(i)[axis], b = place(j)[axis];
            double sum = 0;
            for (int cell = std::max({a, b, 1}) - 1; cell <= std::min({a, b, cells[axis] - 1}); ++cell) {
                const double h = std::pow(growth[axis], cell);
                const double first = axis != p   ? 0.5
                                     : a == cell ? -1 / h
                                                 : 1 / h,
                             second = axis != q   ? 0.5
                                      : b == cell ? -1 / h
                                                  : 1 / h;
                sum += axis != p && axis != q ? h / (a == b ? 3 : 6) : h * first * second;
            }
            product *= sum;
        }
        return product;
    }
    // Diffusion for one component, or elasticity for three, numbered by node. Nothing holds it yet.
    Sparse stiffness(int components) const {
        Sparse A(components * nodes());
        for (int i = 0; i < nodes(); ++i)
            for (int k = 0; k < 27; ++k) {
                const std::array<int, 3> at{place(i)[0] + k % 3 - 1, place(i)[1] + k / 3 % 3 - 1,
                                            place(i)[2] + k / 9 - 1};
                const int j = at[0] + (cells[0] + 1) * (at[1] + (cells[1] + 1) * at[2]);
                if (j < 0 || j >= nodes() || place(j) != at) continue;
                const double diffusion = integral(i, 0, j, 0) + integral(i, 1, j, 1) + integral(i, 2, j, 2);
                for (int p = 0; p < components; ++p)
                    for (int q = 0; q < components; ++q)
                        A[components * i + p][components * j + q] =
                            (p == q ? diffusion : 0) +
                            (components > 1 ? 1.5 * integral(i, p, j, q) + integral(i, q, j, p) : 0);
            }
        return A;
    }
};

// These unknowns alone, in this order, and each in the unit given for it.
Sparse restricted(const Sparse& A, const std::vector<int>& kept,
                  const std::function<double(int)>& unit = {}) {
    std::vector<int> number(A.rows(), -1);
    for (int k = 0; k < std::ssize(kept); ++k) number[kept[k]] = k;
    Sparse part(static_cast<int>(kept.size()));
    for (const int i : kept)
        for (const auto& [j, value] : A[i])
            if (number[j] >= 0) part[number[i]][number[j]] = unit ? unit(i) * unit(j) * value : value;
    return part;
}

std::vector<int> unknowns_unless(int count, const std::function<bool(int)>& is_held) {
    std::vector<int> kept;
    for (int i = 0; i < count; ++i)
        if (!is_held(i)) kept.push_back(i);
    return kept;
}

std::vector<int> by_field(std::vector<int> unknowns) {
    std::ranges::stable_sort(unknowns, {}, [](int i) { return i % 3; });
    return unknowns;
}

double unit_of_field(int i) { return std::array{1.0, 1e6, 1e3}[i % 3]; }

// For a load that is even once the diagonal is scaled to 1.
int iterations_for(const Device& device, const Sparse& A, const char* options = "method cg") {
    std::vector<double> b(A.rows());
    for (int i = 0; i < A.rows(); ++i) b[i] = std::sqrt(A[i].at(i));
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device, rows, {.precond = Precond::amg, .backward_tol = 0}, options);
    const Solved solved = solve(solver, rows.partition, b);
    EXPECT_TRUE(solved.converged());
    EXPECT_EQ(solved.choice, "amg");
    update(solver, device, A, Reuse::analysis);
    EXPECT_EQ(solve(solver, rows.partition, b).x, solved.x) << "after a refresh";
    return solved.iterations;
}

struct Recognised : Discretisation {
    Recognised(const Device& device, const Sparse& A) {
        CheckedMatrix checked = take_in(world(), device, upload(device, rows_of(A)));
        static_cast<Discretisation&>(*this) =
            recognise_discretisation({checked.matrix, Options{}, checked.block_size});
        labels = whole(to_host(device, components));
    }
    std::vector<double> labels;
};

const Bricks beam{{16, 6, 6}};
std::vector<int> free_if_clamped() {
    return unknowns_unless(3 * beam.nodes(), [](int i) { return beam.place(i / 3)[0] == 0; });
}
// Three walls each hold one component, so their nodes have fewer unknowns than the rest.
std::vector<int> free_if_sliding() {
    return unknowns_unless(3 * beam.nodes(), [](int i) { return beam.place(i / 3)[i % 3] == 0; });
}

TEST_P(Elements, ComponentsAreFoundInAnyOrderAndUnits) {
    const Sparse loose = beam.stiffness(3);
    for (const std::vector<int>& kept :
         {free_if_clamped(), by_field(free_if_clamped()), free_if_sliding(), by_field(free_if_sliding())}) {
        Sparse A = restricted(loose, kept, unit_of_field);
        for (int i = 0; i < A.rows(); ++i)
            for (auto& [j, value] : A[i])
                value *= kept[i] % 3 == 2 ? -10 : 1;  // equations have units of their own
        const Recognised found(device(), A);
        ASSERT_TRUE(found.has_components);
        EXPECT_FALSE(found.is_uneven);
        int wrong = 0;
        for (int i = 0; i < A.rows(); ++i) wrong += found.labels[i] == kept[i] % 3 ? 0 : 1;
        EXPECT_EQ(wrong, 0);
    }
}

TEST_P(Elements, ScalarsAndReactionsHaveNoComponents) {
    const Sparse scalar = Bricks{{11, 11, 11}, {1, 1, 0.5}}.stiffness(1);
    EXPECT_FALSE(Recognised(device(), scalar).has_components);
    Sparse reacting(2 * scalar.rows());
    for (int i = 0; i < reacting.rows(); ++i)
        for (const auto& [j, value] : scalar[i / 2]) {
            reacting[i][2 * j + i % 2] = value;
            reacting[i][2 * j + 1 - i % 2] = (i % 2 == 0 ? 0.1 : -0.1) * std::abs(value);
        }
    const Recognised found(device(), reacting);
    EXPECT_FALSE(found.has_components || found.is_uneven);

    const Recognised plain(device(), laplacian(30));
    EXPECT_FALSE(plain.has_agreeing_couplings || plain.needs_more_smoothing);
    EXPECT_FALSE(plain.has_components || plain.is_uneven || plain.is_weighed);
}

TEST_P(Elements, AHighOrderNeedsMoreSmoothingOnlyWithConvection) {
    for (const double wind : {0.0, 0.5}) {
        Sparse A = shifted(laplacian(41), -0.8);  // a prime, so that no blocks are found
        for (int i = 0; i + 2 < A.rows(); ++i) {
            if (i % 41 == 40) continue;
            A[i][i + 2] = A[i + 2][i] = 0.4;
            A[i][i + 1] += wind;
            A[i + 1][i] -= wind;
        }
        const Recognised found(device(), A);
        EXPECT_TRUE(found.has_agreeing_couplings);
        EXPECT_EQ(found.needs_more_smoothing, wind > 0);
    }
}

TEST_P(Elements, ElasticityTakesAsLongInAnyOrderAndUnits) {
    const Sparse loose = beam.stiffness(3);
    for (const std::vector<int>& kept : {free_if_clamped(), free_if_sliding()}) {
        const int plain = iterations_for(device(), restricted(loose, kept));
        EXPECT_LE(plain, 45);
        EXPECT_LE(iterations_for(device(), restricted(loose, kept, unit_of_field)), 1.3 * plain);
        EXPECT_LE(iterations_for(device(), restricted(loose, by_field(kept), unit_of_field)), 1.3 * plain);
        EXPECT_LE(
            iterations_for(device(), restricted(loose, by_field(kept)), "partition graph precision mixed"),
            1.5 * plain);
    }
}

TEST_P(Elements, CoordinatesHelpASlenderBody) {
    const Bricks rod{{100, 3, 3}};
    const Sparse loose = rod.stiffness(3);
    const std::vector<int> kept =
        unknowns_unless(loose.rows(), [&](int i) { return rod.place(i / 3)[0] == 0; });
    const auto iterations = [&](const std::vector<int>& order, const char* options,
                                std::optional<double> length) {
        const Sparse A = restricted(loose, order);
        const RowBlock rows = rows_of(A);
        LinearSolver solver(world(), device(), rows, {.rtol = 1e-6, .backward_tol = 0}, options);
        std::vector<double> points;
        for (int axis = 0; axis < 3; ++axis)
            for (GlobalIndex i = rows.partition.first(); i < rows.partition.end(); ++i)
                points.push_back(length.value_or(0) * rod.place(order[i] / 3)[axis]);
        if (length) solver.set_coordinates(3, points);
        const std::vector<double> b(A.rows(), 1);
        const Solved solved = solve(solver, rows.partition, b);
        EXPECT_TRUE(solved.converged()) << options;
        update(solver, device(), A, Reuse::analysis);
        EXPECT_NEAR(solve(solver, rows.partition, b).iterations, solved.iterations, 2) << options;
        return solved.iterations;
    };
    const int without = iterations(kept, "precond amg precision double", {});
    for (const char* options : {"precond amg precision double", "precond amg precision double transpose on",
                                "precond amg precision double partition graph"}) {
        EXPECT_LE(iterations(kept, options, 1), 0.6 * without) << options;
        EXPECT_LE(iterations(by_field(kept), options, 1e-9), 0.6 * without) << options;
    }
    // Points that all agree say nothing, and must do no harm.
    EXPECT_LE(iterations(kept, "precond amg precision double", 0), 1.2 * without);
}

TEST_P(Elements, ABoxMayHoldAnyNumberOfPoints) {
    const RowBlock rows = rows_of(shifted(Bricks{{200, 3, 3}}.stiffness(3), 1e-7));
    const auto after_one_step = [&](bool has_coordinates) {
        LinearSolver solver(world(), device(), rows, {.precond = Precond::amg, .max_iters = 1});
        if (has_coordinates) solver.set_coordinates(1, std::vector<double>(rows.rows()));
        return solve(solver, rows.partition, std::vector<double>(rows.columns, 1));
    };
    const Solved with = after_one_step(true);
    EXPECT_EQ(with.choice, "amg");
    EXPECT_GT(with.fill, after_one_step(false).fill);
}

TEST_P(Elements, StretchedBricksAndUnevenScalesCostLittle) {
    const Bricks even{{15, 15, 15}}, stretched{even.cells, {1, 1, 0.7}};
    const std::vector<int> kept = unknowns_unless(even.nodes(), [&](int i) { return even.place(i)[0] == 0; });
    const int plain = iterations_for(device(), restricted(even.stiffness(1), kept));
    const Sparse loose = stretched.stiffness(1);
    const int when_stretched = iterations_for(device(), restricted(loose, kept));
    EXPECT_LE(when_stretched, 3 * plain);
    const Sparse uneven = restricted(loose, kept, [](int i) { return std::pow(10.0, random_number(1, i)); });
    EXPECT_TRUE(Recognised(device(), uneven).is_uneven);
    for (const char* options : {"method cg", "transpose on"})
        EXPECT_LE(iterations_for(device(), uneven, options), 1.5 * when_stretched) << options;
}

}  // namespace
}  // namespace krylith::test
