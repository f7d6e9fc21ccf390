#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/columns.hpp"
#include "kernels/portable/dominance.hpp"
#include "kernels/portable/residual.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/survey.hpp"
#include "tests/kernels/values.hpp"
#include "tests/support/support.hpp"

// The kernels that cut a long row into pieces, at lengths on both sides of each change in the cutting.
namespace krylith::test {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr Index width = 70'001;

// Row i starts at column 0, has the i-th of these lengths, and is all ones but for its diagonal.
class LongRows : public OnEachDevice {
protected:
    LongRows() {
        for (Index i = 0; i < rows; ++i) {
            for (Index j = 0; j < lengths[i]; ++j) {
                column.push_back(j);
                value.push_back(j == i ? diagonal[i] : 1);
            }
            row_start.push_back(static_cast<Index>(column.size()));
        }
    }

    CsrView<double> upload() {
        held_ = {to_device(device(), row_start), to_device(device(), column), to_device(device(), value)};
        return held_.view();
    }

    static constexpr Index rows = 8;
    const std::vector<Index> lengths{1025, 3, width, 1024, 2048, 2049, 7, 65'536};
    const std::vector<double> diagonal{2, -4, -8, 16, 32, -64, 128, 256};
    std::vector<Index> row_start{0}, column;
    std::vector<double> value;

private:
    Csr<double> held_;
};
INSTANTIATE_TEST_SUITE_P(, LongRows, each_device(), device_name);

// One thread adding in order would lose every small term, and its sum would be far from the exact one.
TEST_P(LongRows, AreSharedAmongThreadsInTheResidual) {
    std::ranges::fill(value, 1);
    std::vector<double> x(width, 0x1p-54), b;
    x[0] = 1;
    for (const Index length : lengths) b.push_back(1 + (length - 1) * 0x1p-54);
    const Array<double> x_there = to_device(device(), x), b_there = to_device(device(), b);
    Array<double> r(device(), rows), measured(device(), rows);
    measure_residual(device(), upload(), {x_there.data(), nullptr, width}, 1, b_there.data(), r.data(),
                     measured.data());
    const std::vector<double> exact = to_host(device(), r), worse = to_host(device(), measured);
    for (Index i = 0; i < rows; ++i) {
        EXPECT_EQ(exact[i], (b[i] - 1) - (lengths[i] - 1) * 0x1p-54) << lengths[i];
        if (lengths[i] > 1024) {
            EXPECT_LT(std::abs(worse[i]), 100 * 0x1p-54) << lengths[i];
        }
    }
}

TEST_P(LongRows, HaveTheSameBitsOnAnyShareOfTheRowsAndOnEitherDevice) {
    value = random_values<double>(value.size(), 1);
    const std::vector<double> x = random_values<double>(width, 2), b = random_values<double>(rows, 3);
    const Array<double> x_there = to_device(device(), x), b_there = to_device(device(), b);
    Array<double> r(device(), rows), measured(device(), rows);
    const CsrView<double> A = upload();
    const SplitVector<double> whole_x{x_there.data(), nullptr, width};
    const double backward_error =
        measure_residual(device(), A, whole_x, 1, b_there.data(), r.data(), measured.data())
            .backward_error.value;
    add_rounding_noise(device(), A, whole_x, b_there.data(), 0, r.data());

    double worst = 0;
    for (Index i = 0; i < rows; ++i) {
        const std::vector<Index> start{0, lengths[i]};
        const CsrView<double> alone{1, lengths[i], start.data(), &column[row_start[i]], &value[row_start[i]]};
        const SplitVector<double> split_x{x.data(), &x[100], 100};
        double own_r = 0, own_measured = 0;
        measure_residual(Device::cpu(3), alone, split_x, 1, &b[i], &own_r, &own_measured);
        add_rounding_noise(Device::cpu(3), alone, split_x, &b[i], i, &own_r);
        EXPECT_EQ(value_at(device(), r.data() + i), own_r);
        EXPECT_EQ(value_at(device(), measured.data() + i), own_measured);

        double magnitude = std::abs(b[i]), norm = 0, noise = 0;
        for (Index p = 0; p < lengths[i]; ++p) {
            magnitude += std::abs(alone.value[p] * x[p]);
            norm += std::abs(alone.value[p]);
        }
        add_rounding_noise(Device::cpu(), alone, split_x, &b[i], i, &noise);
        EXPECT_NEAR(std::abs(noise) / (0x1p-52 * magnitude), 0.7 + 0.6 * std::abs(random_number(0, i)),
                    1e-12);
        worst = std::max(worst, std::abs(own_measured) / (magnitude + 1e-3 * norm));
    }
    EXPECT_NEAR(backward_error / worst, 1, 1e-12);
}

TEST_P(LongRows, AreSurveyedToTheirEndsAndAcrossTheCuts) {
    const MatrixSurvey clean = survey_matrix(device(), upload(), 0, width);
    EXPECT_FALSE(clean.column_out_of_range || clean.non_finite || clean.unsorted || clean.empty ||
                 clean.zero_diagonal);
    EXPECT_EQ(clean.largest.value, 256);

    value[row_start[1] - 1] = INFINITY;
    column[row_start[3] - 1] = width;
    std::fill_n(&value[row_start[4]], lengths[4], 0);
    value[row_start[5] + 5] = 0;
    std::swap(column[row_start[7] + 2047], column[row_start[7] + 2048]);
    const MatrixSurvey found = survey_matrix(device(), upload(), 0, width);
    EXPECT_THAT((std::vector{found.non_finite.first, found.column_out_of_range.first, found.empty.first,
                             found.unsorted.first, found.zero_diagonal.count}),
                ElementsAre(0, 2, 4, 7, 2));
}

TEST_P(LongRows, GiveTheirDiagonalsAndDominance) {
    value[row_start[3] - 1] = 80;
    const CsrView<double> A = upload();
    EXPECT_EQ(to_host(device(), diagonal_of(device(), A)), diagonal);

    std::vector<double> with_halo = diagonal;
    with_halo.resize(width, 1000);
    const Array<double> there = to_device(device(), with_halo);
    const Dominance found = measure_dominance(device(), A, {there.data(), nullptr, width});
    EXPECT_EQ(found.by_rows.value, 10);
    EXPECT_EQ(found.opposing.value, 0x1p16 * (2 / 4.0 + (width - 2) / 8.0 + 4 + 2048 / 64.0));

    Array<double> inverse(device(), rows), signs(device(), rows);
    EXPECT_FALSE(invert_diagonal_blocks<double>(device(), A, {0, rows, 1}, Damping::none, inverse));
    const auto normalised = to_host(device(), normalised_values<double>(device(), A, 256, signs));
    for (Index i = 0; i < rows; ++i) {
        EXPECT_EQ(value_at(device(), inverse.data() + i), 1 / diagonal[i]);
        const Index last = row_start[i + 1] - 2;
        EXPECT_EQ(normalised[last], (diagonal[i] < 0 ? -1 : 1) * value[last] / 256);
    }
}

TEST_P(LongRows, AreScaledRenamedAndSearchedForTheirHalo) {
    std::vector<double> names(width);
    std::iota(names.begin(), names.end(), 0);
    std::swap(names[2047], names[2048]);
    const CsrView<double> A = upload();
    const auto renamed =
        scale_and_rename(device(), A, to_device(device(), std::vector(rows, 2.0)),
                         to_device(device(), std::vector(width, 3.0)), to_device(device(), names));
    EXPECT_FALSE(survey_matrix(device(), renamed.view(), 0, width).unsorted);
    EXPECT_THAT(to_host(device(), std::span<const double>(renamed.value).last(65'000)), Each(6));

    std::vector<GlobalIndex> outside(width);
    std::iota(outside.begin(), outside.end(), 0);
    outside.erase(outside.begin() + 1500, outside.begin() + 3000);
    EXPECT_EQ(halo_columns(device(), A, 1500, 3000), outside);
}

}  // namespace
}  // namespace krylith::test
