// Classical algebraic multigrid, one cycle for each application. docs/multigrid.md gives the reasons.
#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "kernels/matrix_product.hpp"
#include "kernels/portable/components.hpp"
#include "kernels/portable/long_rows.hpp"
#include "kernels/portable/rows.hpp"
#include "solver/core/registry.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/precond/amg/box_space.hpp"
#include "solver/precond/amg/coarsest.hpp"
#include "solver/precond/amg/discretisation.hpp"
#include "solver/precond/amg/galerkin.hpp"
#include "solver/precond/amg/prolongation.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr double most_complexity = 8;
constexpr double flops_for_each_entry = 1e4;  // of the finest level, that factors of the last may take
constexpr GlobalIndex most_dense_rows = 32;

GlobalIndex rows_longer_than(const DistributedMatrix<double>& A, Index length) {
    return A.comm().sum<GlobalIndex>(count_rows_longer_than(A.device(), A.local(), length));
}

// A dense row, such as a total balance, can make every level dense. This treats its unknown as given, which
// changes A by a rank of one, and leaves the Krylov method to make up for that.
DistributedMatrix<double> without_dense_rows(const DistributedMatrix<double>& A) {
    return A.sibling(A.rows(), A.columns(),
                     cut_rows_longer_than(A.device(), A.local(), A.column_numbers(), longest_product_row));
}

// W A W
DistributedMatrix<double> weighed(DistributedMatrix<double>& A, std::span<const double> weights) {
    A.comm().agree();
    return A.with_values(weighed_values(A.device(), A.local(), weights.data(), A.with_halo(weights)));
}

template <class T>
struct Level {
    explicit Level(DistributedMatrix<T> matrix) : A(std::move(matrix)) {}

    DistributedMatrix<T>& applied(Transpose transpose) {
        return transpose == Transpose::yes ? *transposed : A;
    }

    DistributedMatrix<T> A;
    std::optional<DistributedMatrix<T>> transposed;
    std::optional<CoarsestSolver<T>> exact;  // in place of a smoother
    std::optional<Transfer<T>> to_coarser;
    std::unique_ptr<Preconditioner<T>> smoother;
    MultiArray<T> b, x, spare, for_smoother;
};

// The hierarchy is in precision T.
template <class T>
class Multigrid : public Preconditioner<double> {
public:
    // Throws an input error if coarsening fails.
    Multigrid(const Problem<double>& problem, const Description& description, bool cuts_dense_rows)
        : device_(problem.A.device()),
          smoother_(description.parts.front()),
          is_partly_w_(description.is_on("partly-w")),
          cuts_dense_rows_(cuts_dense_rows),
          found_(recognise_discretisation(problem)) {
        sweeps_ = static_cast<int>(description.number("sweeps", found_.needs_more_smoothing ? 2 : 1));
        if (found_.has_components && !found_.is_uneven && problem.dimensions > 0 &&
            rows_longer_than(problem.A, longest_product_row / 8) == 0 &&  // each entry meets 8 corners
            !boxes_.emplace(problem, found_.components).factorise(problem))
            boxes_.reset();
        levels_.emplace_back(finest(problem));
        const std::string stall = coarsen_all(description);
        for (Level<T>& level : levels_) {
            if (const std::string flaw = prepare_to_solve(level, problem.options); !flaw.empty())
                throw level.exact ? input_error("{}an exact LU of the last level was no use: {}", stall, flaw)
                                  : input_error("{} cannot smooth: {}", smoother_.method, flaw);
            const Index rows = level.A.rows().count();
            for (MultiArray<T>* vectors : {&level.b, &level.x, &level.spare})
                *vectors = {device_, std::size_t(rows)};
            level.for_smoother =
                MultiArray<T>(device_, level.smoother && !level.smoother->is_cheap() ? rows : 0);
        }
    }

    // The hierarchy is of S A, where S holds the rows' factors. So M is the cycle times S, and M^T is S times
    // the transposed cycle. Weights go on both sides of that.
    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) override {
        Level<T>& finest = levels_.front();
        vectors_ = x.count();
        transpose_ = transpose;
        const MultiVector<const double> given = x;
        if (found_.is_weighed) {
            weigh_all<double>(device_, found_.weights, x, y);
            x = y;
        }
        const Array<T>& row_factors = favours_residuals_ && !leaned_signs_.empty() ? leaned_signs_ : signs_;
        if (transpose == Transpose::no) {
            weigh_all<T, double, T>(device_, row_factors, x, finest.b.first(vectors_));
            cycle(0, true);
            divide_all<T, double>(device_, finest.x.first(vectors_), largest_, y);
        } else {
            divide_all<double, T>(device_, x, 1, finest.b.first(vectors_));
            cycle(0, true);
            weigh_all<T, T, T>(device_, row_factors, finest.x.first(vectors_), finest.x.first(vectors_));
            divide_all<T, double>(device_, finest.x.first(vectors_), largest_, y);
        }
        if (found_.is_weighed) weigh_all<double, double>(device_, found_.weights, y, y);
        if (boxes_) boxes_->add_correction(given, y, transpose);
    }

    void make_room(int vectors) override {
        if (boxes_) boxes_->make_room(vectors);
        for (Level<T>& level : levels_) {
            for (MultiArray<T>* array : {&level.b, &level.x, &level.spare, &level.for_smoother})
                array->make_room(device_, vectors);
            level.A.make_room(vectors);
            if (level.exact) level.exact->make_room(vectors);
            if (level.transposed) level.transposed->make_room(vectors);
            if (level.smoother) level.smoother->make_room(vectors);
            if (!level.to_coarser) continue;
            level.to_coarser->P.make_room(vectors);
            level.to_coarser->R.make_room(vectors);
        }
    }

    // Unless it favours residuals, the cycle is the same before and after each coarser level. So its
    // transpose is the same cycle on each level's transpose.
    void prepare_transpose(DistributedMatrix<double>&) override {
        if (boxes_) boxes_->prepare_transpose();
        for (Level<T>& level : levels_) {
            if (level.exact) level.exact->prepare_transpose();
            if (level.exact || level.transposed) continue;
            level.transposed.emplace(transposed(level.A, ProductKernel::fastest)).freeze();
            level.smoother->prepare_transpose(*level.transposed);
        }
    }

    // Keeps the coarse points and the interpolation.
    bool refresh(const Problem<double>& problem) override {
        if (boxes_ && !boxes_->factorise(problem)) return false;
        levels_[0].A = finest(problem);
        for (std::size_t l = 0; l < levels_.size(); ++l) {
            Level<T>& level = levels_[l];
            level.transposed.reset();
            if (level.to_coarser)
                levels_[l + 1].A = coarse_matrix(level.A, *level.to_coarser, found_.node_size);
            if (!prepare_to_solve(level, problem.options).empty()) return false;
        }
        return true;
    }

    // Where a coefficient has changed, each row has changed about as its diagonal entry has. So the old
    // hierarchy is kept, and each row of its input is scaled by the old diagonal over the new.
    void lean_towards(const DistributedMatrix<double>& A) override {
        if (found_.is_weighed || found_.has_components || found_.node_size > 1) return;
        if (leaned_signs_.empty()) {
            first_diagonal_ = diagonal_of(device_, levels_[0].A.local());
            leaned_signs_ = to_device(device_, signs_);
        }
        divide_by_diagonal<T>(device_, A.local(), largest_, first_diagonal_, leaned_signs_);
    }
    void favour_residuals(bool is_on) override { favours_residuals_ = is_on; }

    void describe(Result& result) const override {
        for (const Level<T>& level : levels_)
            result.levels.push_back({level.A.rows().total(), level.A.total_entries()});
    }
    GlobalIndex entries() const override {
        GlobalIndex count = boxes_ ? boxes_->entries() : 0;
        for (const Level<T>& level : levels_) {
            count += level.A.local().entries;
            if (level.exact) count += level.exact->entries();
            if (level.to_coarser) count += 2 * GlobalIndex{level.to_coarser->P.local().entries};
            if (level.smoother && !level.smoother->is_cheap()) count += level.smoother->entries();
        }
        return count;
    }
    // The Galerkin products meet each entry several times, and through a hash table.
    double refresh_work() const override { return 30.0 * static_cast<double>(entries()); }
    bool is_exactly_linear() const override { return std::is_same_v<T, double>; }
    bool gains_steadily() const override { return true; }

private:
    // With a positive diagonal and a largest entry of 1, which any precision holds.
    DistributedMatrix<T> finest(const Problem<double>& problem) {
        const auto scaled =
            found_.is_weighed ? std::optional(weighed(problem.A, found_.weights)) : std::nullopt;
        const DistributedMatrix<double>& whole = scaled ? *scaled : problem.A;
        const auto cut = cuts_dense_rows_ ? std::optional(without_dense_rows(whole)) : std::nullopt;
        const DistributedMatrix<double>& A = cut ? *cut : whole;
        const std::span<const double> values(whole.local().value, whole.local().entries);
        largest_ = problem.largest_entry && !scaled ? *problem.largest_entry
                                                    : A.comm().merged(norm(device_, values)).largest.value;
        if (!(largest_ > 0)) largest_ = 1;
        first_diagonal_ = {};
        leaned_signs_ = {};
        signs_ = Array<T>(device_, A.rows().count());
        return A.with_values(normalised_values<T>(device_, A.local(), largest_, signs_));
    }

    // Ends at a level that is small, or that smoothing alone solves, or where coarsening stalls. In the last
    // case it returns why, as the start of a sentence.
    std::string coarsen_all(const Description& description) {
        const Communicator& comm = levels_[0].A.comm();
        const auto coarsest_rows = static_cast<GlobalIndex>(description.number("coarsest-rows"));
        double room = (most_complexity - 1) * static_cast<double>(levels_[0].A.total_entries()) + 1e4;
        const StrengthRule strength{description.number("strength"), found_.has_agreeing_couplings};
        components_ = Array<T>(device_, found_.components.size());
        divide<double, T>(device_, std::exchange(found_.components, {}), 1, components_);
        std::string stall;
        while (stall.empty() && levels_.back().A.rows().total() > coarsest_rows) {
            const std::size_t count = levels_.size();
            try {
                if (!comm.collectively([&] { return coarsen(levels_.back(), strength, room); })) return "";
            } catch (const Error& error) {
                // Factors of the finest level would be lu under another name.
                if (error.kind() == ErrorKind::machine || count == 1) throw;
                stall = fmt::format("{}, and ", error.what());
                if (levels_.size() > count) levels_.pop_back();
                levels_.back().to_coarser.reset();
            }
        }
        levels_.back().exact.emplace();
        return stall;
    }

    // False if there are no coarse points. The new level's entries are taken from `room`.
    bool coarsen(Level<T>& level, StrengthRule strength, double& room) {
        run_stage(level.A.comm(), building_multigrid);
        DistributedMatrix<T> P = prolongation_of(level.A, strength);
        if (P.columns().total() == 0) return false;
        DistributedMatrix<T> R = restriction_for(P);
        Transfer<T>& transfer = level.to_coarser.emplace(Transfer<T>{std::move(P), std::move(R)});
        levels_.emplace_back(coarse_matrix(level.A, transfer, found_.node_size));
        room -= static_cast<double>(levels_.back().A.total_entries());
        if (room < 0)
            throw input_error("coarsening stalled, with {} rows left on level {}", level.A.rows().total(),
                              levels_.size() - 1);
        if (found_.has_components) restrict_components(transfer.R);
        transfer.P.freeze();
        transfer.R.freeze();
        return true;
    }

    DistributedMatrix<T> prolongation_of(DistributedMatrix<T>& whole, StrengthRule strength) {
        std::optional<DistributedMatrix<T>> within;
        if (found_.has_components) {
            whole.comm().agree();
            within =
                whole.with_same_halo(within_components(device_, whole.local(), whole.with_halo(components_)));
        }
        DistributedMatrix<T>& A = within ? *within : whole;
        return found_.is_uneven ? prolongation_for_uneven(A, strength)
                                : prolongation(A, found_.node_size, strength);
    }

    // A coarse unknown is of the one component that it interpolates to.
    void restrict_components(DistributedMatrix<T>& R) {
        Array<T> sums(device_, R.rows().count());
        R.comm().agree();
        R.multiply(components_, sums);
        round_means<T>(device_, sums, row_sums(device_, R.local()));
        components_ = std::move(sums);
    }

    // Returns the flaw of the level's smoother or factors, if they have one.
    std::string prepare_to_solve(Level<T>& level, const Options& options) {
        if (level.exact)
            return level.exact->factorise(
                level.A, options,
                flops_for_each_entry * static_cast<double>(levels_[0].A.total_entries()) + 1e10);
        level.A.freeze();
        Options of_level = options;
        if (found_.node_size == 1) of_level.block_size = 1;
        level.smoother.reset();
        Built<T> built = build<T>(
            {.A = level.A, .options = of_level, .block_size = found_.node_size, .wants_smoother = true},
            smoother_);
        level.smoother = std::move(built.M);
        return built.flaw;
    }

    // x += M (b - A x)
    void smooth(Level<T>& level) {
        DistributedMatrix<T>& A = level.applied(transpose_);
        const MultiVector<T> b = level.b.first(vectors_), x = level.x.first(vectors_),
                             spare = level.spare.first(vectors_);
        if (const T* diagonal = level.smoother->diagonal(); diagonal != nullptr && !A.uses_cusparse()) {
            // One thread can overwrite x as it goes, which makes Jacobi's sweep Gauss-Seidel's.
            if (favours_residuals_ && !device_.is_gpu() && device_.threads() == 1)
                return A.multiply_all(x, x, -1, b, diagonal);
            A.multiply_all(x, spare, -1, b, diagonal);
            std::swap(level.x, level.spare);
        } else {
            A.multiply_all(x, spare, -1, b);
            level.smoother->add_applied(device_, spare, x, level.for_smoother.first(vectors_), transpose_);
        }
    }

    // Visiting levels 2 and 3 twice gives most of a W cycle's gain. Finer levels cost too much, and on
    // coarser ones a GPU would do little but launch kernels.
    bool visits_twice(std::size_t l) const { return is_partly_w_ && (l == 2 || l == 3); }

    // Improves the level's x towards its b.
    void cycle(std::size_t l, bool from_zero) {
        Level<T>& level = levels_[l];
        const MultiVector<T> b = level.b.first(vectors_);
        if (level.exact) return level.exact->solve(b, level.x.first(vectors_), transpose_);
        DistributedMatrix<T>& A = level.applied(transpose_);
        // For a smaller residual, V(1,1) becomes V(0,2): post-smoothing removes what interpolation has added
        // to it.
        const int before = favours_residuals_ && sweeps_ == 1 ? 0 : sweeps_;
        const auto sweep = [&](int count) {
            for (; count > 0; --count)
                if (std::exchange(from_zero, false))
                    level.smoother->apply(b, level.x.first(vectors_), transpose_);
                else
                    smooth(level);
        };
        sweep(before);
        if (level.to_coarser) {
            Level<T>& coarse = levels_[l + 1];
            const MultiVector<T> x = level.x.first(vectors_),
                                 residual = from_zero ? b : level.spare.first(vectors_);
            if (!from_zero) A.multiply_all(x, residual, -1, b);
            level.to_coarser->R.multiply_all(residual, coarse.b.first(vectors_));
            cycle(l + 1, true);
            if (visits_twice(l + 1) && !coarse.exact) cycle(l + 1, false);
            level.to_coarser->P.multiply_all(coarse.x.first(vectors_), x, 1,
                                             from_zero ? MultiVector<T>() : x);
            from_zero = false;
        }
        sweep(2 * sweeps_ - before);
    }

    Device device_;
    Description smoother_;
    int sweeps_ = 1;
    bool is_partly_w_, cuts_dense_rows_;
    bool favours_residuals_ = false;
    Discretisation found_;
    double largest_ = 1;
    Array<T> signs_;           // of the matrix's diagonal
    Array<T> leaned_signs_;    // once its values have changed: times the old diagonal over the new
    Array<T> first_diagonal_;  // of the finest level, from then on
    Array<T> components_;      // of the last level
    std::deque<Level<T>> levels_;
    std::optional<BoxSpace> boxes_;
    int vectors_ = 1;  // these two are of the application in hand
    Transpose transpose_ = Transpose::no;
};

// A failure to coarsen is a flaw; one of the machine stays an error.
Built<double> try_multigrid(const Problem<double>& problem, const Description& description,
                            bool cuts_dense_rows) {
    try {
        return problem.A.comm().collectively([&]() -> Built<double> {
            if (description.is_on("single-precision"))
                return {std::make_unique<Multigrid<float>>(problem, description, cuts_dense_rows)};
            return {std::make_unique<Multigrid<double>>(problem, description, cuts_dense_rows)};
        });
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::machine) throw;
        return {.flaw = error.what()};
    }
}

Built<double> build_multigrid(const Problem<double>& problem, const Description& description) {
    const GlobalIndex dense_rows =
        problem.wants_symmetry() ? 0 : rows_longer_than(problem.A, longest_product_row);
    if (dense_rows == 0 || dense_rows > most_dense_rows) return try_multigrid(problem, description, false);
    // The whole matrix gives the better hierarchy, if its rows fit once they are coarsened.
    if (rows_longer_than(problem.A, 16 * longest_product_row) == 0)
        if (Built<double> whole = try_multigrid(problem, description, false); whole.M) return whole;
    return try_multigrid(problem, description, true);
}

// From the peaks on the benchmark problems, where all levels together are about twice the finest.
Cost estimate_multigrid(const MatrixSize& size, const Description& description) {
    return {24 * size.entries + 184 * size.rows + 2 * estimate(size, description.parts.front()).on_device};
}

}  // namespace

Factory amg_factory() {
    return {
        .name = "amg",
        .build = build_multigrid,
        .estimate = estimate_multigrid,
        .effort = {.setup = 100, .iteration = 4, .launches = 50, .iterations = 20},
        .parameters = {{.name = "strength",
                        .help = "A coupling is strong from this share of its row's strongest",
                        .standard = 0.25,
                        .most = 1},
                       {.name = "sweeps",
                        .help = "Of the smoother, before and after each coarser level; auto is 1, or 2 for "
                                "some finite elements",
                        .least = 1,
                        .most = 100,
                        .is_whole = true},
                       {.name = "coarsest-rows",
                        .help = "A level with at most this many rows is solved exactly",
                        .standard = most_inverted_rows,
                        .least = most_inverted_rows,
                        .most = 1e9,
                        .is_whole = true}},
        .roles = {{"smoother", "Multigrid's smoother", "block-jacobi", &Factory::can_smooth}},
        .needs_diagonal = true,
        // It does best in the equations' own units, unless these differ wildly among rows or columns.
        .needs_scaling = [](const Diagonal& diagonal) { return !diagonal.is_even && diagonal.spread > 1e4; },
        .keeps_symmetry = true};
}

}  // namespace krylith
