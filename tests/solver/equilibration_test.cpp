#include "solver/matrix/equilibration.hpp"

#include "solver/matrix/intake.hpp"
#include "solver/matrix/transfer.hpp"
#include "tests/solver/sparse.hpp"

namespace krylith::test {
namespace {

using Equilibrating = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Equilibrating, each_device(), device_name);

CheckedMatrix checked(const Device& device, const Sparse& A) {
    return take_in(world(), device, upload(device, rows_of(A)), {});
}

// How far apart the entries of x lie, in the units chosen for A.
double spread_in_units(const Device& device, const Sparse& A, const std::vector<double>& x) {
    CheckedMatrix scaled = checked(device, A);
    Equilibration equilibration(scaled.matrix);
    equilibration.bring_up_to_date();
    const Array<double> own = to_device(device, share_of(x, scaled.matrix.rows()).values);
    const auto [least, most] = std::ranges::minmax(whole(to_host(device, equilibration.in_units(own))));
    return most / least;
}

Sparse in_units(Sparse A, const std::vector<double>& unit) {
    for (auto& row : A)
        for (auto& [j, value] : row) value /= unit[j];
    return A;
}

TEST_P(Equilibrating, UndoesTheScalingOfRowsAndColumns) {
    Sparse A = laplacian(12);
    std::vector<double> unit(144);
    for (int j = 0; j < 144; ++j) unit[j] = std::pow(10, 8 * random_number(1, j));
    for (int i = 0; i < 144; ++i)
        for (auto& [j, value] : A[i]) value *= std::pow(10, 8 * random_number(2, i)) / unit[j];
    EXPECT_LT(spread_in_units(device(), A, unit), 1e3);  // from 1e16
}

TEST_P(Equilibrating, DoesNotTakeAPenaltyForAUnit) {
    Sparse A = laplacian(12);
    for (int i = 0; i < 144; i += 13) A[i][i] += 1e28;
    std::vector<double> unit(144);
    for (int j = 0; j < 144; ++j) unit[j] = std::pow(10, 7 * random_number(1, j));
    EXPECT_LT(spread_in_units(device(), in_units(A, unit), unit), 1e3);
}

TEST_P(Equilibrating, FindsTheUnitOfAWholeRegion) {
    std::vector<double> unit(300, 1);
    std::fill(unit.begin() + 150, unit.end(), 1e-10);
    for (const double penalty : {0.0, 1e25}) {
        Sparse A = laplacian(300, 1);
        for (int i = 0; i < 30; ++i) A[i][i] += penalty;
        EXPECT_LT(spread_in_units(device(), in_units(A, unit), unit), 1e3) << penalty;
    }
}

TEST_P(Equilibrating, BoundsTheInverseOnlyUnderADominantDiagonal) {
    for (const double shift : {1.0, -0.1}) {
        CheckedMatrix A = checked(device(), shifted(laplacian(6), shift));
        Equilibration equilibration(A.matrix);
        equilibration.bring_up_to_date();
        EXPECT_FALSE(equilibration.has_units());
        EXPECT_THAT(equilibration.dominance_bound(), testing::DoubleNear(shift > 0 ? 9 : INFINITY, 1e-9));
    }
}

TEST_P(Equilibrating, TellsARowThatTurnsFromOneThatGrows) {
    Sparse values = laplacian(6);
    CheckedMatrix A = checked(device(), values);
    Equilibration equilibration(A.matrix);
    const auto generation = [&] {
        equilibration.expect_new_values();
        replace_values(A, to_device(device(), rows_of(values).value));
        equilibration.bring_up_to_date();
        return equilibration.generation();
    };
    const int first = generation();
    for (auto& [j, value] : values[20]) value *= 1e6;
    EXPECT_EQ(generation(), first);
    values[21][22] = 3;
    EXPECT_EQ(generation(), first + 1);
}

}  // namespace
}  // namespace krylith::test
