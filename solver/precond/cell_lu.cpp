#include "solver/precond/cell_lu.hpp"

#include "kernels/cells/cells.hpp"
#include "kernels/portable/block_diagonal.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

class CellLu : public Preconditioner<double> {
public:
    explicit CellLu(const Problem<double>& problem)
        : device_(problem.A.device()),
          cells_(device_, problem.A.rows().count() / problem.block_size, problem.block_size, false),
          view_(cells_.view()) {}

    // Returns the blocks that are singular, by their global numbers.
    Occurrences factorise(const DistributedMatrix<double>& A) {
        spread_blocks(device_, A.local(), view_.size, view_.factors);
        factorise_cells(device_, {view_.factors, view_.area()}, view_);
        Occurrences failed;
        GlobalIndex block = A.rows().first() / view_.size;
        for (const CellOutcome outcome : to_host(device_, std::span(view_.outcomes, view_.count))) {
            if (outcome != CellOutcome::solved) failed.note(block);
            ++block;
        }
        return A.comm().merged(failed);
    }

    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) override {
        for (int k = 0; k < x.count(); ++k)
            substitute_cells(device_, view_, transpose == Transpose::yes, x.data(k), y.data(k));
    }
    bool refresh(const Problem<double>& problem) override { return !factorise(problem.A); }
    GlobalIndex entries() const override { return static_cast<GlobalIndex>(view_.count * view_.area()); }
    double refresh_work() const override { return static_cast<double>(entries()) * (2 + view_.size / 30.0); }

private:
    Device device_;
    DenseCells cells_;
    CellFactors view_;
};

}  // namespace

Built<double> factorised_cells(const Problem<double>& problem) {
    auto lu = std::make_unique<CellLu>(problem);
    const Occurrences failed = lu->factorise(problem.A);
    if (!failed) return {std::move(lu)};
    const GlobalIndex size = problem.block_size / (problem.is_complex ? 2 : 1);
    return {
        .singularity = {true, fmt::format("the matrix is singular: it falls into independent blocks of {}, "
                                          "and block {} is singular, in rows {} to {} (counting from 1){}",
                                          size, failed.first + 1, failed.first * size + 1,
                                          (failed.first + 1) * size, like_more(failed.count))}};
}

}  // namespace krylith
