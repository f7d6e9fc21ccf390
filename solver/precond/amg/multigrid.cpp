#include "solver/precond/amg/multigrid.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "kernels/matrix_product.hpp"
#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/long_rows.hpp"
#include "kernels/portable/nodes.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/precond/amg/coarsest.hpp"
#include "solver/precond/amg/prolongation.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr GlobalIndex most_coarsest_rows = 80;
constexpr double most_complexity = 8;
constexpr GlobalIndex most_dense_rows = 32;
constexpr const char* building = "building multigrid";

GlobalIndex rows_longer_than(const DistributedMatrix<double>& A, Index length) {
    return A.comm().sum<GlobalIndex>(count_rows_longer_than(A.device(), A.local(), length));
}

// A dense row, such as a total balance, can make every level dense. This treats its unknown as given, which
// changes A by a rank of one, and leaves the Krylov method to make up for that.
DistributedMatrix<double> without_dense_rows(const DistributedMatrix<double>& A) {
    return A.sibling(A.rows(), A.columns(),
                     cut_rows_longer_than(A.device(), A.local(), A.column_numbers(), longest_product_row));
}

template <class T>
struct Level {
    explicit Level(DistributedMatrix<T> matrix) : A(std::move(matrix)) {}

    DistributedMatrix<T> A;
    std::optional<DistributedMatrix<T>> P, R;  // to and from the next level
    Array<Index> ap_offsets, rap_offsets;      // the symbolic part of the Galerkin product, on a GPU
    std::optional<DistributedMatrix<T>> inverse;
    Array<T> smoother;  // inverted diagonal blocks
    Array<T> b, x, spare;
};

// R A P. With nodes of several unknowns that would fill every block, so what acts within a node, such as
// reactions, is lumped onto the coarse nodes' own blocks instead.
template <class T>
DistributedMatrix<T> coarse_matrix(Level<T>& level, DistributedMatrix<T>& P, DistributedMatrix<T>& R,
                                   int size) {
    const auto galerkin = [&](const DistributedMatrix<T>& A) {
        run_stage(A.comm(), building);
        return product(R, product(A, P, level.ap_offsets), level.rap_offsets);
    };
    const DistributedMatrix<T>& A = level.A;
    if (size == 1) return galerkin(A);

    const Device& device = A.device();
    const std::size_t rows = A.rows().count(), coarse_rows = R.rows().count();
    const Array<T> weights = row_sums(device, P.local());
    SplitMatrix<T> split = split_off_blocks(device, A.local(), A.column_numbers(), size, weights.data());
    Array<T> blocks(device, coarse_rows * size);
    A.comm().agree();
    for (int c = 0; c < size; ++c)
        R.multiply({split.blocks.data() + c * rows, rows}, {blocks.data() + c * coarse_rows, coarse_rows});
    const DistributedMatrix<T> transport = galerkin(A.with_same_halo(std::move(split.transport)));
    return transport.with_same_halo(
        add_blocks(device, transport.local(), transport.column_numbers(), size, blocks.data()));
}

template <class T>
class Multigrid : public Preconditioner<double> {
public:
    Multigrid(const DistributedMatrix<double>& A, double largest, int block_size, bool cuts_dense_rows)
        : device_(A.device()), cuts_dense_rows_(cuts_dense_rows) {
        node_size_ = block_size > largest_node || A.rows().splits_blocks_of(block_size) ? 1 : block_size;
        levels_.emplace_back(finest(A, largest));
        for (auto entries = static_cast<double>(A.total_entries()); coarsen(levels_.back());) {
            entries += static_cast<double>(levels_.back().A.total_entries());
            if (entries > most_complexity * static_cast<double>(A.total_entries()) + 1e4)
                throw input_error("coarsening stalled, with {} rows left on level {}",
                                  levels_.back().A.rows().total(), levels_.size());
        }
        for (Level<T>& level : levels_) {
            for (Array<T>* vector : {&level.b, &level.x, &level.spare})
                *vector = Array<T>(device_, level.A.rows().count());
            prepare_to_solve(level);
        }
    }

    // Keeps the coarse points and the interpolation.
    bool refresh(const DistributedMatrix<double>& A, double largest) override {
        levels_[0].A = finest(A, largest);
        for (std::size_t l = 0; l < levels_.size(); ++l) {
            Level<T>& level = levels_[l];
            if (level.P && level.R) levels_[l + 1].A = coarse_matrix(level, *level.P, *level.R, node_size_);
            prepare_to_solve(level);
        }
        return true;
    }

    void apply(std::span<const double> x, std::span<double> y) override {
        weigh<T, double, T>(device_, row_signs_, x, levels_[0].b);
        cycle(0);
        divide<T, double>(device_, levels_[0].x, largest_, y);
    }

    GlobalIndex entries() const override {
        GlobalIndex count = 0;
        for (const Level<T>& level : levels_)
            count += level.A.local().entries + (level.P ? 2 * GlobalIndex{level.P->local().entries} : 0);
        return count;
    }
    // The Galerkin products meet each entry several times, and through a hash table.
    double refresh_work() const override { return 30.0 * static_cast<double>(entries()); }
    bool is_exactly_linear() const override { return std::is_same_v<T, double>; }
    std::vector<LevelSize> levels() const override {
        std::vector<LevelSize> sizes;
        for (const Level<T>& level : levels_)
            sizes.push_back({level.A.rows().total(), level.A.total_entries()});
        return sizes;
    }

private:
    // With a positive diagonal and a largest entry of 1, which any precision holds.
    DistributedMatrix<T> finest(const DistributedMatrix<double>& given, double largest) {
        const auto cut = cuts_dense_rows_ ? std::optional(without_dense_rows(given)) : std::nullopt;
        const DistributedMatrix<double>& A = cut ? *cut : given;
        largest_ = largest > 0 ? largest : 1;
        row_signs_ = Array<T>(device_, A.rows().count());
        return A.with_values(normalised_values<T>(device_, A.local(), largest_, row_signs_));
    }

    bool is_coarsest(const Level<T>& level) const { return level.A.rows().total() <= most_coarsest_rows; }

    // False if no coarser level is needed: this one is small, or smoothing alone solves it.
    bool coarsen(Level<T>& level) {
        if (is_coarsest(level)) return false;
        run_stage(level.A.comm(), building);
        DistributedMatrix<T> P = prolongation(level.A, node_size_);
        if (P.columns().total() == 0) return false;
        DistributedMatrix<T> R = transposed(P);
        levels_.emplace_back(coarse_matrix(level, P, R, node_size_));
        P.freeze();
        R.freeze();
        level.P = std::move(P);
        level.R = std::move(R);
        return true;
    }

    BlockRows blocks_of(const Level<T>& level) const {
        return {level.A.rows().first(), level.A.rows().count(), node_size_};
    }

    void prepare_to_solve(Level<T>& level) {
        if (is_coarsest(level)) {
            level.inverse = dense_inverse(level.A);
            return;
        }
        level.A.freeze();
        level.smoother = Array<T>(device_, std::size_t(level.A.rows().count()) * node_size_);
        invert_diagonal_blocks<T>(device_, level.A.local(), blocks_of(level), Damping::l1, level.smoother);
    }

    // x += D^-1 (b - A x)
    void smooth(Level<T>& level) {
        if (node_size_ == 1) {
            level.A.multiply({level.x.data(), level.spare.data(), -1, level.b.data(), level.smoother.data()});
            std::swap(level.x, level.spare);
        } else {
            level.A.multiply(level.x, level.spare, -1, level.b.data());
            multiply_blocks<T>(device_, blocks_of(level), level.smoother, level.spare, level.x,
                               level.x.data());
        }
    }

    // From the level's b to its x.
    void cycle(std::size_t l) {
        Level<T>& level = levels_[l];
        if (level.inverse) return level.inverse->multiply(level.b, level.x);
        multiply_blocks<T>(device_, blocks_of(level), level.smoother, level.b, level.x);  // a sweep from zero
        if (level.P && level.R) {
            Level<T>& coarse = levels_[l + 1];
            level.A.multiply(level.x, level.spare, -1, level.b.data());
            level.R->multiply(level.spare, coarse.b);
            cycle(l + 1);
            level.P->multiply(coarse.x, level.x, 1, level.x.data());
        }
        smooth(level);
    }

    Device device_;
    bool cuts_dense_rows_;
    int node_size_ = 1;
    double largest_ = 1;
    Array<T> row_signs_;
    std::deque<Level<T>> levels_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<double>> make_multigrid(const DistributedMatrix<double>& A, double largest,
                                                       int block_size, bool keep_symmetry) {
    const auto make = [&](bool cut) { return std::make_unique<Multigrid<T>>(A, largest, block_size, cut); };
    const GlobalIndex dense_rows = keep_symmetry ? 0 : rows_longer_than(A, longest_product_row);
    if (dense_rows == 0 || dense_rows > most_dense_rows) return make(false);
    // The whole matrix gives the better hierarchy, if its rows fit once they are coarsened.
    if (rows_longer_than(A, 16 * longest_product_row) == 0) {
        try {
            return A.comm().collectively([&] { return make(false); });
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::machine) throw;
        }
    }
    return make(true);
}

template std::unique_ptr<Preconditioner<double>> make_multigrid<float>(const DistributedMatrix<double>&,
                                                                       double, int, bool);
template std::unique_ptr<Preconditioner<double>> make_multigrid<double>(const DistributedMatrix<double>&,
                                                                        double, int, bool);

}  // namespace krylith
