#include "tests/kernels/blocks.hpp"

#include <limits>
#include <numeric>

#include "kernels/matrix_product.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/direct/exact_factor.hpp"
#include "solver/precond/ilu/subdomain.hpp"
#include "solver/prepare/working_system.hpp"
#include "tests/support/support.hpp"

// Several vectors at once, transposes and sub-matrices, across the ranks.
namespace krylith::test {
namespace {

using Blocks = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Blocks, each_device(), device_name);

using Distributed = DistributedMatrix<double>;
using Values = std::vector<double>;

auto is_near(const Values& expected) { return testing::Pointwise(testing::DoubleNear(1e-11), expected); }

// The pattern does not depend on the seed. A triangular one leaves some ranks with no halo.
Dense scattered(int rows, int columns, int seed, bool triangular = false) {
    Dense A(rows, Values(columns));
    for (int i = 0; i < rows; ++i)
        for (int j = 0; j < (triangular ? i + 1 : columns); ++j)
            if (i == j || scramble(i * columns + j) % 14 == 0)
                A[i][j] = (i == j ? 5 : 0) + random_number(seed, i * columns + j);
    return A;
}

Dense flipped(const Dense& A) {
    Dense T(A[0].size(), Values(A.size()));
    for (std::size_t i = 0; i < A.size(); ++i)
        for (std::size_t j = 0; j < T.size(); ++j) T[j][i] = A[i][j];
    return T;
}

Values dense_product(const Dense& A, const Values& x) {
    Values y;
    for (const Values& row : A) y.push_back(std::inner_product(row.begin(), row.end(), x.begin(), 0.0));
    return y;
}

Distributed distributed(const Device& device, const RowBlock& rows) {
    return Distributed::from_global(
        world(), device, rows.partition, Partition::even(world(), rows.columns),
        Csr<double, GlobalIndex>{to_device(device, rows.row_start), to_device(device, rows.column),
                                 to_device(device, rows.value)});
}

Dense as_dense(const Distributed& A) { return dense(to_row_block(A)); }

RandomBlock<double> shares(const Device& device, const Partition& rows, int count, int seed) {
    return {device, rows.count(), count, seed, rows.first()};
}

TEST_P(Blocks, ProductsMatchDenseArithmeticAndSingleVectors) {
    for (const Dense& matrix :
         {scattered(60, 60, 1), scattered(3, 41, 1), scattered(41, 3, 1), scattered(50, 50, 1, true)}) {
        Distributed A = distributed(device(), rows_of(matrix));
        for (const int count : {1, 3, 8, 2}) {
            A.make_room(count);
            auto x = shares(device(), A.columns(), count, 1), add = shares(device(), A.rows(), count, 2);
            auto together = shares(device(), A.rows(), count, 2),
                 alone = shares(device(), A.rows(), count, 3);
            device().limit_memory(device().bytes_in_use());
            A.multiply_all(x.all(), together.all(), -2, together.all());
            device().limit_memory(std::numeric_limits<std::size_t>::max());
            for (int k = 0; k < count; ++k) {
                A.multiply(x[k], alone[k], -2, add[k].data());
                Values expected = whole(add.host(k));
                const Values product = dense_product(matrix, whole(x.host(k)));
                for (std::size_t i = 0; i < product.size(); ++i) expected[i] -= 2 * product[i];
                EXPECT_THAT(whole(together.host(k)), is_near(expected));
            }
            EXPECT_TRUE(together == alone);
        }
    }
}

TEST_P(Blocks, AnExchangeOutlivesAFailureToMakeRoom) {
    const Partition owners = Partition::even(world(), 40);
    std::vector<GlobalIndex> wanted;
    for (GlobalIndex i = world().rank(); i < 40; i += 3) wanted.push_back(i);
    HaloExchange<float> exchange(world(), device(),
                                 std::make_shared<const HaloPlan>(world(), device(), owners, wanted));
    exchange.make_room(3);
    device().limit_memory(device().bytes_in_use());
    EXPECT_ANY_THROW(exchange.make_room(8));
    device().limit_memory(std::numeric_limits<std::size_t>::max());
    for (const int count : {3, 1}) {
        RandomBlock<float> x(device(), owners.count(), count, 1, owners.first()), all(device(), 40, count, 1);
        RandomBlock<float> halos(device(), static_cast<Index>(wanted.size()), count, 2);
        exchange.start(x.all());
        exchange.finish(halos.all());
        for (int k = 0; k < count; ++k)
            for (std::size_t j = 0; j < wanted.size(); ++j)
                EXPECT_EQ(halos.host(k)[j], all.host(k)[wanted[j]]);
    }
}

void take_values(Distributed& A, const Dense& matrix) { copy(A.device(), rows_of(matrix).value, A.values()); }

TEST_P(Blocks, ATransposeFollowsItsSource) {
    for (const auto& [rows, columns] : {std::pair{50, 50}, {3, 70}, {70, 3}}) {
        Distributed A = distributed(device(), rows_of(scattered(rows, columns, 1)));
        DerivedMatrix first = transpose_of(A);
        const Distributed& T = first.matrix();
        DerivedMatrix moved = std::move(first);
        EXPECT_EQ(as_dense(T), flipped(scattered(rows, columns, 1)));
        for (const int seed : {2, 3}) {
            take_values(A, scattered(rows, columns, seed));
            moved.refresh(A);
            EXPECT_EQ(as_dense(T), flipped(scattered(rows, columns, seed)));
        }
    }
}

TEST_P(Blocks, AFullColumnIsTransposedButMakesNoRestriction) {
    Dense tall(std::size_t{2} * longest_product_row, Values(2));
    for (int i = 0; i < std::ssize(tall); ++i) tall[i] = {random_number(1, i), i % 1000 == 0 ? 1.0 : 0.0};
    Distributed P = distributed(device(), rows_of(tall));
    const DerivedMatrix R = transpose_of(P);
    EXPECT_TRUE(as_dense(R.matrix()) == flipped(tall));
    auto x = shares(device(), P.rows(), 2, 1), y = shares(device(), P.columns(), 2, 2);
    R.matrix().make_room(2);
    R.matrix().multiply_all(x.all(), y.all());
    EXPECT_THAT(whole(y.host(1)), is_near(dense_product(flipped(tall), whole(x.host(1)))));
    const Error error = error_of([&] { world().collectively([&] { restriction_for(P); }); });
    EXPECT_THAT(error.what(), testing::HasSubstr("would be coupled to over"));
}

using Choice = bool (*)(GlobalIndex);

IndexSet chosen_of(const Device& device, const Partition& all, Choice chosen) {
    std::vector<Index> numbers;
    for (Index i = 0; i < all.count(); ++i)
        if (chosen(all.first() + i)) numbers.push_back(i);
    return {world(), device, to_device(device, numbers)};
}

template <class T>
std::vector<T> chosen_of(const std::vector<T>& all, Choice chosen) {
    std::vector<T> part;
    for (GlobalIndex i = 0; i < std::ssize(all); ++i)
        if (chosen(i)) part.push_back(all[i]);
    return part;
}

TEST_P(Blocks, SubmatricesFollowTheirSource) {
    const std::vector<Choice> choices{[](GlobalIndex i) { return i % 3 != 1; },
                                      [](GlobalIndex i) { return i >= 52; },
                                      [](GlobalIndex) { return false; }};
    for (const Choice row : choices)
        for (const Choice column : choices) {
            Distributed A = distributed(device(), rows_of(scattered(60, 70, 1)));
            DerivedMatrix part =
                submatrix(A, chosen_of(device(), A.rows(), row), chosen_of(device(), A.columns(), column));
            for (const int seed : {1, 2, 3}) {
                take_values(A, scattered(60, 70, seed));
                if (seed > 1) part.refresh(A);
                Dense expected = chosen_of(scattered(60, 70, seed), row);
                for (Values& values : expected) values = chosen_of(values, column);
                EXPECT_EQ(as_dense(part.matrix()), expected);
            }
        }
}

TEST_P(Blocks, AnIndexSetRestrictsAndProlongs) {
    const Choice chosen = [](GlobalIndex i) { return i > 20 && i % 2 == 0; };
    const Partition all = Partition::even(world(), 50);
    const IndexSet set = chosen_of(device(), all, chosen);
    for (const int count : {1, 3}) {
        auto x = shares(device(), all, count, 1), y = shares(device(), all, count, 2);
        auto part = shares(device(), set.partition(), count, 3);
        const Values from = whole(x.host(count - 1));
        Values expected = whole(y.host(count - 1));
        for (int i = 0; i < 50; ++i) expected[i] = chosen(i) ? from[i] : expected[i];
        set.restrict(x.all(), part.all());
        set.prolong(part.all(), y.all());
        EXPECT_EQ(whole(part.host(count - 1)), chosen_of(from, chosen));
        EXPECT_EQ(whole(y.host(count - 1)), expected);
    }
}

// The matrix of a linear function on blocks.
Dense matrix_of(const Device& device, const Partition& rows, int count,
                const std::function<void(MultiVector<const double>, MultiVector<double>)>& f) {
    Dense columns;
    for (GlobalIndex j = 0; j < rows.total(); j += count) {
        auto x = shares(device, rows, count, 1), y = shares(device, rows, count, 2);
        for (int k = 0; k < count; ++k) {
            Values unit(rows.count());
            if (rows.owns(j + k)) unit[j + k - rows.first()] = 1;
            copy(device, unit, x[k]);
        }
        f(x.all(), y.all());
        for (int k = 0; k < count && j + k < rows.total(); ++k) columns.push_back(whole(y.host(k)));
    }
    return flipped(columns);
}

void expect_near(const Dense& found, const Dense& expected) {
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) EXPECT_THAT(found[i], is_near(expected[i])) << "row " << i;
}

// The subdomain's own matrix stands in for its solve.
void check_schwarz(const Device& device, const Dense& matrix, int overlap, bool reorders) {
    const Distributed A = distributed(device, rows_of(matrix));
    Subdomain subdomain(A, overlap, 1);
    subdomain.make_room(2);
    std::vector<Index> order(subdomain.matrix().rows);
    std::iota(order.rbegin(), order.rend(), 0);
    if (reorders) subdomain.reorder(order);
    const HostMatrix local = to_host_matrix(device, subdomain.matrix());
    subdomain.release_matrix();
    subdomain.prepare_transpose();
    subdomain.make_room(5);
    const auto multiply = [&](MultiVector<const double> x, MultiVector<double> y, bool transposed) {
        for (int k = 0; k < x.count(); ++k) {
            const Values from = to_host(device, x[k]);
            Values to(from.size());
            for (Index i = 0; i < local.rows(); ++i)
                for (Index p = local.row_start[i]; p < local.row_start[i + 1]; ++p)
                    to[transposed ? local.column[p] : i] +=
                        local.value[p] * from[transposed ? i : local.column[p]];
            std::ranges::transform(to, from, to.begin(), std::plus());
            copy(device, to, y[k]);
        }
    };
    const auto plain = [&](MultiVector<const double> x, MultiVector<double> y) {
        multiply(subdomain.restrict(x), subdomain.solution(y), false);
        subdomain.keep_own(y);
    };
    const auto transposed = [&](MultiVector<const double> x, MultiVector<double> y) {
        multiply(subdomain.pad_own(x), subdomain.solution(y), true);
        subdomain.add_to_owners(y);
    };
    const Dense M = matrix_of(device, A.rows(), 1, plain);
    EXPECT_EQ(matrix_of(device, A.rows(), 5, plain), M);
    for (const int count : {1, 5}) EXPECT_EQ(matrix_of(device, A.rows(), count, transposed), flipped(M));
}

TEST_P(Blocks, SchwarzHasAnExactTranspose) {
    check_schwarz(device(), scattered(30, 30, 1), 0, false);
    check_schwarz(device(), scattered(30, 30, 1), 2, true);
    check_schwarz(device(), scattered(30, 30, 1, true), 1, false);
    check_schwarz(device(), scattered(3, 3, 1), 1, true);
}

TEST_P(Blocks, AWorkingSystemHasATransposeThatFollowsIt) {
    constexpr int n = 31;
    for (const int steps : {0, 1, 2, 3}) {
        Distributed A = distributed(device(), rows_of(scattered(n, n, 1)));
        const Partition rows = A.rows();
        const auto share = [&](const auto& value) {
            Values values;
            for (GlobalIndex i = rows.first(); i < rows.end(); ++i)
                values.push_back(static_cast<double>(value(i)));
            return to_device(device(), values);
        };
        WorkingSystem plain(A);
        if (steps % 2 == 1)
            plain.rescale({share([](GlobalIndex i) { return 1 + i % 3; }),
                           share([](GlobalIndex i) { return 2 + i % 5; }),
                           share([](GlobalIndex i) { return 7 * i % n; })});
        if (steps >= 2) {  // the ranks swap ends
            std::vector<GlobalIndex> old_rows, new_number(n);
            const Partition parts = Partition::even(world(), n);
            for (GlobalIndex i = n - parts.end(); i < n - parts.first(); ++i) old_rows.push_back(i);
            std::vector<GlobalIndex> order = world().gather<GlobalIndex>(old_rows);
            world().broadcast(order);
            for (int k = 0; k < n; ++k) new_number[order[k]] = k;
            plain.redistribute(share([&](GlobalIndex i) { return new_number[i]; }), old_rows);
        }
        DerivedMatrix At = transpose_of(A);
        WorkingSystem transposed = plain.transposed(At.matrix());
        for (const int seed : {1, 2, 3}) {
            take_values(A, scattered(n, n, seed));
            if (seed > 1) {
                At.refresh(A);
                EXPECT_TRUE(plain.follow_values());
                EXPECT_TRUE(transposed.follow_values());
            }
            EXPECT_EQ(as_dense(transposed.matrix()), flipped(as_dense(plain.matrix())));
            for (const auto& side : {std::pair{&plain, &A}, {&transposed, &At.matrix()}}) {
                side.first->make_room(8);
                side.second->make_room(8);
                const auto through_given = [&](MultiVector<const double> d, MultiVector<double> r) {
                    auto x = shares(device(), rows, 8, 1), y = shares(device(), rows, 8, 2);
                    side.first->from_working(d, x.all());
                    side.second->multiply_all(x.all(), y.all());
                    side.first->to_working(y.all(), r);
                };
                expect_near(matrix_of(device(), side.first->matrix().rows(), 8, through_given),
                            as_dense(side.first->matrix()));
            }
        }
    }
}

// Elimination doubles its last column at each step, so one of it and its transpose is factorised the other
// way.
Dense wilkinson(int n) {
    Dense A(n, Values(n));
    for (int i = 0; i < n; ++i) {
        std::fill_n(A[i].begin(), i, -1);
        A[i][i] = A[i][n - 1] = 1;
    }
    return A;
}

TEST(ExactBlocks, SolveEitherWayWithTheBitsOfSingleVectors) {
    const Device host = Device::cpu();
    for (const Dense& matrix : {scattered(70, 70, 1), scattered(25, 25, 1), scattered(40, 40, 1, true),
                                wilkinson(50), flipped(wilkinson(50))}) {
        HostMatrix A;
        for (const Values& row : matrix) {
            for (Index j = 0; j < std::ssize(row); ++j) {
                if (row[j] == 0) continue;
                A.column.push_back(j);
                A.value.push_back(row[j]);
            }
            A.row_start.push_back(static_cast<Index>(A.column.size()));
        }
        ExactFactor factor(A);
        ASSERT_EQ(factor.factorise({}), LuOutcome::factorised);
        for (const int count : {2, 8, 5})
            for (const bool transposed : {false, true}) {
                factor.make_room(count);
                RandomBlock<double> b(host, A.rows(), count, 1), together(host, A.rows(), count, 1),
                    alone(host, A.rows(), count, 2);
                factor.solve(together.all(), together.all(), transposed);
                for (int k = 0; k < count; ++k) factor.solve(b[k], alone[k], transposed);
                EXPECT_TRUE(together == alone);
                EXPECT_THAT(dense_product(transposed ? flipped(matrix) : matrix, together.host(1)),
                            testing::Pointwise(testing::DoubleNear(1e-6), b.host(1)));
            }
    }
}

}  // namespace
}  // namespace krylith::test
