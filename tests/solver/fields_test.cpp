#include "solver/matrix/fields.hpp"

#include <gmock/gmock.h>

#include "kernels/portable/vectors.hpp"
#include "solver/core/registry.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/structure.hpp"
#include "solver/option_table.hpp"
#include "tests/solver/coupled_systems.hpp"
#include "tests/solver/grids.hpp"

namespace krylith::test {
namespace {

using ByFields = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, ByFields, each_device(), device_name);

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Pressure = Flow::Pressure;

struct Kind {
    const char* name;
    std::function<Coupled(int side)> make;
    const char* last_field;  // its kind
    int most_iterations;
    bool is_as_quick_if_mingled = true;
};

std::function<Coupled(int)> flowing(const Flow& flow) {
    return [flow](int side) { return staggered_flow(side, flow); };
}

const std::vector<Kind>& kinds() {
    static const std::vector<Kind> all{
        {"stokes", flowing({}), "constraint", 60},
        {"pinned", flowing({.pressure = Pressure::pinned}), "constraint", 60},
        {"floating", flowing({.pressure = Pressure::floating}), "constraint", 60},
        {"unsteady", flowing({.inertia = 100}), "constraint", 60},
        {"oseen", flowing({.wind = 30}), "constraint", 85},
        {"darcy", flowing({.viscosity = 0, .inertia = 1, .roughness = 2}), "constraint", 60},
        {"biot", [](int side) { return collocated_flow(side, 2, 1e-2); }, "constraint", 60, false},
        {"stabilised", [](int side) { return collocated_flow(side); }, "constraint", 60},
        {"electrolyte", electrolyte, "constraint", 60},
        {"flood", water_flood, "transported", 60, false},  // ILU is exact only in the order of the flow
        {"phases", cahn_hilliard, "elliptic", 60}};
    return all;
}

// The largest error in any field, over that field's largest value. A pressure may be out by a constant.
double error_in_fields(const Coupled& system, const std::vector<double>& x) {
    double worst = 0;
    for (int f = 0; f <= std::ranges::max(system.field); ++f) {
        std::vector<double> errors, values;
        for (std::size_t i = 0; i < x.size(); ++i)
            if (system.field[i] == f) {
                errors.push_back(x[i] - system.solution[i]);
                values.push_back(system.solution[i]);
            }
        const auto [least, most] = std::ranges::minmax(errors);
        worst = std::max(worst, (f == 2 ? most - least : largest_of(errors)) / largest_of(values));
    }
    return worst;
}

struct SolvedByFields : Solved {
    std::vector<Field> fields;
};

SolvedByFields solve_by_fields(const Device& device, const Coupled& system, const std::string& options = "",
                               bool hints = false) {
    const RowBlock rows = rows_of(system.A);
    LinearSolver solver(take_in_for(world(), device, upload(device, rows), {}), [&] {
        Settings settings;
        set_options(settings, "precond fields max-iters 300 " + options);
        return settings;
    }());
    if (hints) {
        std::vector<double> labels(system.field.size());
        std::ranges::transform(system.field, labels.begin(), [](int f) { return 10.0 * f - 7; });
        solver.set_fields(share_of(labels, rows.partition).values);
    }
    Solved solved = solve(solver, rows.partition, times(system.A, system.solution));
    EXPECT_TRUE(solved.converged()) << solved.explanation;
    EXPECT_LT(error_in_fields(system, solved.x), 1e-4);
    return {std::move(solved), solver.fields()};
}

TEST_P(ByFields, IterationsHardlyGrowWithTheMesh) {
    for (const Kind& kind : kinds()) {
        SCOPED_TRACE(kind.name);
        const int coarse = solve_by_fields(device(), kind.make(48)).iterations;
        const SolvedByFields fine = solve_by_fields(device(), kind.make(120));
        EXPECT_LE(fine.iterations, kind.most_iterations);
        EXPECT_LE(fine.iterations, 1.5 * coarse);
        ASSERT_FALSE(fine.fields.empty());
        EXPECT_EQ(fine.fields.back().kind, kind.last_field);
        EXPECT_NEAR(fine.fields.back().rows, 120 * 120, 1);  // a pinned pressure is no constraint
    }
}

TEST_P(ByFields, AutoTakesThemWhereExactFactorsAreNotCheap) {
    for (const Coupled& system : {staggered_flow(48, {}), water_flood(60)}) {
        const std::vector<double> b = times(system.A, system.solution);
        EXPECT_EQ(solve(device(), system.A, b).preconditioner, "lu");
        const Solved solved = solve(device(), system.A, b, {.lu_memory = 0});
        EXPECT_TRUE(solved.converged());
        EXPECT_EQ(solved.preconditioner, "fields") << solved.choice;
    }
    const Solved scalar = solve(device(), shifted(laplacian(80), -3.9999), known_solution(6400),
                                {.max_iters = 5, .lu_memory = 0});
    EXPECT_THAT(scalar.choice, testing::Not(HasSubstr("fields")));
}

TEST_P(ByFields, NeitherOrderNorUnitsMatter) {
    for (const Kind& kind : kinds()) {
        const Coupled given = kind.make(32);
        const int plain = solve_by_fields(device(), given).iterations;
        for (const Order order :
             {Order::backwards_by_field, Order::by_node, Order::backwards_by_node, Order::mingled}) {
            if (order == Order::mingled && !kind.is_as_quick_if_mingled) continue;
            SCOPED_TRACE(std::string(kind.name) + " in order " + std::to_string(static_cast<int>(order)));
            EXPECT_LE(solve_by_fields(device(), rearranged(given, order, 6)).iterations, 1.3 * plain);
        }
    }
}

TEST_P(ByFields, EveryConstraintIsFoundAndNothingElse) {
    for (const Coupled& given :
         {staggered_flow(24, {}), staggered_flow(24, {.wind = 100, .bulk = 1, .seepage = 1e-3}),
          collocated_flow(24), electrolyte(24)}) {
        const Coupled system = rearranged(given, Order::mingled, 12);
        CheckedMatrix A = take_in(world(), device(), upload(device(), rows_of(system.A)));
        const Fields found = find_fields(A.matrix);
        ASSERT_TRUE(std::holds_alternative<SaddlePoint>(found.split));
        std::vector<double> expected(system.field.size());
        std::ranges::transform(system.field, expected.begin(), [](int f) { return f == 2 ? 1 : 0; });
        EXPECT_EQ(whole(to_host(device(), std::get<SaddlePoint>(found.split).sides)), expected);
    }
}

TEST_P(ByFields, ThePressureIsFoundWhereverItSitsInTheCell) {
    for (const auto& [order, place] : {std::pair{Order::by_node, 0}, {Order::backwards_by_node, 1}}) {
        Coupled system = rearranged(water_flood(20), order);
        for (const bool swaps_equations : {false, true}) {
            for (int i = 0; swaps_equations && i < system.A.rows(); i += 2)
                std::swap(system.A[i], system.A[i + 1]);
            const SolvedByFields solved = solve_by_fields(device(), system);
            ASSERT_EQ(solved.fields.size(), 2);
            EXPECT_EQ(solved.fields[place].kind, "pressure");
            EXPECT_EQ(solved.fields[place].first_row, place);
            EXPECT_EQ(solved.fields[place].method, "amg, then ilu0");
            EXPECT_LE(solved.iterations, 30);
        }
    }
}

TEST_P(ByFields, OneUnevenCellDoesNotHaveThePressureEquationRescaled) {
    Coupled system = rearranged(water_flood(96), Order::by_node);
    const int plain = solve_by_fields(device(), system).iterations;
    for (const int row : {9000, 9001})
        for (auto& [j, value] : system.A[row]) value *= 100;
    EXPECT_LE(solve_by_fields(device(), system).iterations, 1.3 * plain);
}

TEST_P(ByFields, AMingledPressureIsFoundInEveryCellButASource) {
    const Coupled system = rearranged(water_flood(20), Order::mingled, 6);
    CheckedMatrix A = take_in(world(), device(), upload(device(), rows_of(system.A)));
    const Fields found = find_fields(A.matrix);
    ASSERT_TRUE(std::holds_alternative<NodalFields>(found.split));
    const auto& nodal = std::get<NodalFields>(found.split);
    const std::vector<double> places = whole(to_host(device(), nodal.column_place));
    int mistaken = 0;
    for (std::size_t i = 0; i < places.size(); ++i)
        mistaken += system.field[i] == 0 && static_cast<int>(places[i]) % 2 != nodal.pressure ? 1 : 0;
    EXPECT_LE(mistaken, 1);
    solve_by_fields(device(), system);
}

TEST_P(ByFields, AMultiplierMayFixTheMeanPressure) {
    for (const int side : {16, 64})  // its row is too long for a product on the second
        EXPECT_LE(
            solve_by_fields(device(), staggered_flow(side, {.pressure = Pressure::of_zero_mean})).iterations,
            60);
}

TEST_P(ByFields, AMatrixWithNoFieldsIsRefused) {
    Sparse flowsheet(300);
    const std::vector<int> first = shuffled(300, 1), second = shuffled(300, 2);
    for (int i = 0; i < 300; ++i) flowsheet[i] = {{first[i], 2}, {second[i], 1}};
    for (const RowBlock& A : {rows_of(laplacian(12, 3)), grid(40), rows_of(flowsheet), rows_of(laplacian(1)),
                              rows_of(random_system(60, 1))})
        EXPECT_THAT([&] { LinearSolver(world(), device(), A, {}, "precond fields"); },
                    ThrowsMessage<Error>(HasSubstr("found no fields")));
}

TEST_P(ByFields, AHintTellsComponentsAndFieldsApartThatNoPatternDoes) {
    const Coupled solid = rearranged(staggered_flow(32, {.bulk = 2, .seepage = 1e-4}), Order::mingled, 6);
    const SolvedByFields solved = solve_by_fields(device(), solid, "", true);
    ASSERT_EQ(solved.fields.size(), 3);
    EXPECT_EQ(solved.fields[0].rows, 32 * 32);
    EXPECT_EQ(solved.fields[1].rows, 32 * 31);
    EXPECT_LE(solved.iterations, 60);
    for (const Coupled& given : {water_flood(32), cahn_hilliard(32), electrolyte(32)}) {
        const Coupled system = rearranged(given, Order::mingled, 6);
        EXPECT_LE(solve_by_fields(device(), system, "", true).iterations,
                  2.5 * solve_by_fields(device(), given).iterations);
    }
}

TEST_P(ByFields, ABadHintIsRefused) {
    const RowBlock A = rows_of(water_flood(6).A);
    LinearSolver solver(world(), device(), A, {});
    EXPECT_THAT([&] { solver.set_fields(std::vector<double>(A.rows(), 0.5)); },
                ThrowsMessage<Error>(HasSubstr("holds 0.5 at row 1")));
    EXPECT_THAT([&] { solver.set_fields(std::vector<double>(A.rows() + 1)); },
                ThrowsMessage<Error>(HasSubstr("which owns")));
}

TEST_P(ByFields, EachPartTakesTheMethodThatIsNamed) {
    const Coupled darcy = staggered_flow(24, {.viscosity = 0, .inertia = 1, .roughness = 2});
    const SolvedByFields exact =
        solve_by_fields(device(), darcy, "fields.0.precond jacobi fields.1.precond lu");
    ASSERT_EQ(exact.fields.size(), 2);
    EXPECT_EQ(exact.fields[0].method, "jacobi");
    EXPECT_EQ(exact.fields[1].method, "lu");
    EXPECT_EQ(exact.iterations, 2);  // as for any exact block triangular factor
}

Sparse with_new_values(Sparse A) {
    const auto scale = [&](int i) { return 1 + 0.05 * std::sin(3.0 * i / A.rows()); };
    for (int i = 0; i < A.rows(); ++i)
        for (auto& [j, value] : A[i]) value *= 3 * scale(i) * scale(j);
    return A;
}

TEST_P(ByFields, ARefreshServesNewValuesAndTheTranspose) {
    for (const Kind& kind : kinds()) {
        SCOPED_TRACE(kind.name);
        const Coupled system = rearranged(kind.make(24), Order::backwards_by_field, 6);
        const RowBlock rows = rows_of(system.A);
        LinearSolver solver(world(), device(), rows, {}, "precond fields");
        const int fresh = solve(solver, rows.partition, times(system.A, system.solution)).iterations;
        const Sparse next = with_new_values(system.A);
        update(solver, device(), next, Reuse::analysis);
        const Solved again = solve(solver, rows.partition, times(next, system.solution));
        EXPECT_TRUE(again.converged());
        EXPECT_EQ(again.reused, Reuse::analysis);
        EXPECT_LE(again.iterations, 1.3 * fresh);

        std::vector<double> b(next.size()), x(rows.rows());
        for (int i = 0; i < next.rows(); ++i)
            for (const auto& [j, value] : next[i])
                b[j] += value * std::sin(i) / std::abs(next[i].begin()->second);
        const Result back =
            solver.solve(share_of(b, rows.partition).values, x, {}, {.transpose = Transpose::yes});
        EXPECT_TRUE(back.converged());
        EXPECT_LE(back.iterations, 2 * fresh);
    }
}

TEST_P(ByFields, TheTransposeIsTheTransposeForEachVectorOfABlock) {
    const Options options{.precision = Precision::double_only};
    for (const Coupled& given :
         {staggered_flow(14, {.wind = 20}), electrolyte(14), water_flood(14), cahn_hilliard(14)}) {
        const Sparse first = rearranged(given, Order::backwards_by_field, 6).A;
        CheckedMatrix A = take_in(world(), device(), upload(device(), rows_of(first)));
        DerivedMatrix transpose = transpose_of(A.matrix);
        const Problem<double> problem{A.matrix, options};
        const Built<double> built = build(problem, described("fields"));
        built.M->change_units();
        std::array<MultiArray<double>, 4> arrays;
        for (MultiArray<double>& array : arrays)
            (array = {device(), std::size_t(A.matrix.rows().count())}).make_room(device(), 3);
        const auto x = arrays[0].first(3), Mx = arrays[1].first(3), MTx = arrays[2].first(3),
                   alone = arrays[3].first(1);
        for (int k = 0; k < 3; ++k) fill_random<double>(device(), x[k], A.matrix.rows().first(), k);
        const auto all = [&](std::span<const double> share) { return whole(to_host(device(), share)); };
        const auto inner = [&](std::span<const double> u, std::span<const double> v) {
            const std::vector<double> left = all(u), right = all(v);
            return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
        };
        for (const bool is_refreshed : {false, true}) {
            if (is_refreshed) {
                replace_values(A, to_device(device(), rows_of(with_new_values(first)).value));
                ASSERT_TRUE(built.M->refresh(problem));
            }
            built.M->prepare_transpose(transpose.matrix());
            built.M->make_room(3);
            built.M->apply(x, Mx, Transpose::no);
            built.M->apply(x, MTx, Transpose::yes);
            const double size = std::sqrt(inner(x[1], x[1]) * inner(Mx[0], Mx[0]));
            EXPECT_NEAR(inner(x[1], Mx[0]), inner(MTx[1], x[0]), 1e-11 * size);
            built.M->apply(x[2], alone, Transpose::no);
            EXPECT_EQ(all(alone[0]), all(Mx[2]));
        }
    }
}

// Cells in a row, in which each species reacts with one in `one_in` of the others, and diffuses if
// `diffuses`.
Sparse reacting_cells(int cells, int species, int one_in, bool diffuses) {
    Sparse A(cells * species);
    for (int i = 0; i < A.rows(); ++i) {
        const int own = i % species;
        for (int other = 0; other < species; ++other)
            if (other == own || scramble(own * species + other) % one_in == 0) A[i][i - own + other] = 1;
        for (const int j : {i - species, i + species})
            if (diffuses && j >= 0 && j < A.rows()) A[i][j] = -1;
    }
    return A;
}

TEST(BlockSize, LargeAndSparseBlocksAreFoundWhole) {
    for (const auto& [species, one_in] : {std::pair{54, 1}, {54, 3}, {53, 2}, {100, 5}, {200, 8}})
        for (const bool diffuses : {false, true})
            EXPECT_EQ(detect_block_size(world(), rows_of(reacting_cells(24, species, one_in, diffuses))),
                      species);
}

TEST(BlockSize, OneEquationOfALargeBlockMayReachOneWayOnly) {
    Sparse A = reacting_cells(24, 55, 1, true);
    for (int i = 0; i < A.rows(); i += 55) A[i].erase(i - 55);
    EXPECT_EQ(detect_block_size(world(), rows_of(A)), 55);
}

TEST(BlockSize, NeitherTheLinesOfAGridNorGroupsOfBlocksAreTakenForOne) {
    for (const int side : {37, 48}) EXPECT_EQ(detect_block_size(world(), rows_of(laplacian(side))), 1);
    EXPECT_EQ(detect_block_size(world(), rows_of(laplacian(6, 4))), 1);
    const Sparse scalar = laplacian(37);  // with two fields, a prime length has no part that is a block
    Sparse pairs(2 * scalar.rows());
    for (int i = 0; i < pairs.rows(); ++i)
        for (const auto& [j, value] : scalar[i / 2]) pairs[i][2 * j] = pairs[i][2 * j + 1] = value;
    EXPECT_EQ(detect_block_size(world(), rows_of(pairs)), 2);
    EXPECT_EQ(detect_block_size(world(), rows_of(reacting_cells(96, 12, 1, false))), 12);
}

}  // namespace
}  // namespace krylith::test
