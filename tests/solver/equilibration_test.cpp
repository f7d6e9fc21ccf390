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

TEST_P(Equilibrating, UndoesTheScalingOfRowsAndColumns) {
    Sparse A = laplacian(12);
    std::vector<double> unit(144);
    for (int j = 0; j < 144; ++j) unit[j] = std::pow(10, 8 * random_number(1, j));
    for (int i = 0; i < 144; ++i)
        for (auto& [j, value] : A[i]) value *= std::pow(10, 8 * random_number(2, i)) / unit[j];
    CheckedMatrix scaled = checked(device(), A);
    Equilibration equilibration(scaled.matrix);
    equilibration.bring_up_to_date();
    const Array<double> x = to_device(device(), share_of(unit, scaled.matrix.rows()).values);
    const auto [least, most] = std::ranges::minmax(whole(to_host(device(), equilibration.in_units(x))));
    EXPECT_LT(most / least, 1e3);  // from 1e16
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
