// A method for a complex matrix, built for its Rotation: inverse(A) = w inverse(w A).
#include "solver/precond/rotated.hpp"

#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/portable/box_grid.hpp"
#include "kernels/portable/real_form.hpp"
#include "solver/core/registry.hpp"
#include "solver/matrix/derived.hpp"

namespace krylith {
namespace {

// Phases are measured from both real half-axes, so that a range round either is seen whole.
Complex centring_factor(const DistributedMatrix<double>& A) {
    const auto phases = [&](double sign) {
        return A.comm().merged(extent_of(A.device(), diagonal_phases(A.device(), A.local(), sign)));
    };
    const Extent plain = phases(1), negated = phases(-1);
    const double middle = plain.radius() <= negated.radius()
                              ? plain.least + plain.radius()
                              : negated.least + negated.radius() + std::numbers::pi;
    return {std::cos(middle), -std::sin(middle)};
}

class Rotated : public Preconditioner<double> {
public:
    explicit Rotated(DistributedMatrix<double>& A) : rotation_(A) {}

    static Built<double> build(const Problem<double>& problem, const Description& description) {
        auto node = std::make_unique<Rotated>(problem.A);
        Built<double> built =
            krylith::build(node->inner_problem(problem), {"transformed", {}, description.parts});
        if (!built.M) return built;
        node->M_ = std::exchange(built.M, nullptr);
        built.M = std::move(node);
        return built;
    }

    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) override {
        M_->apply(x, y, transpose);
        const Complex w = rotation_.factor;
        for (int k = 0; k < y.count(); ++k)
            multiply_pairs(rotation_.matrix.device(), {w.re, transpose == Transpose::no ? w.im : -w.im},
                           y[k]);
    }
    void make_room(int vectors) override { M_->make_room(vectors); }
    void prepare_transpose(DistributedMatrix<double>&) override {
        if (transposed_)
            transposed_->refresh(rotation_.matrix);
        else
            transposed_.emplace(transpose_of(rotation_.matrix));
        M_->prepare_transpose(transposed_->matrix());
    }
    bool refresh(const Problem<double>& problem) override {
        Rotation next(problem.A);
        rotation_.factor = next.factor;
        copy(problem.A.device(), next.matrix.values(), rotation_.matrix.values());
        return M_->refresh(inner_problem(problem));
    }

    void describe(Result& result) const override { M_->describe(result); }
    GlobalIndex entries() const override { return M_->entries(); }
    double refresh_work() const override { return M_->refresh_work(); }
    bool is_exactly_linear() const override { return M_->is_exactly_linear(); }

private:
    Problem<double> inner_problem(const Problem<double>& problem) {
        return {.A = rotation_.matrix,
                .options = problem.options,
                .block_size = problem.block_size,
                .is_complex = true};
    }

    Rotation rotation_;
    std::optional<DerivedMatrix> transposed_;
    std::unique_ptr<Preconditioner<double>> M_;
};

}  // namespace

// Along each row of the real form, the pairs are the conjugates of the entries, or those times i.
Rotation::Rotation(DistributedMatrix<double>& A)
    : factor(centring_factor(A)), matrix(A.with_values(to_device(A.device(), A.values()))) {
    multiply_pairs(A.device(), {factor.re, -factor.im}, matrix.values());
}

Factory rotated_factory() {
    return {.name = "rotated",
            .build = Rotated::build,
            .estimate =
                [](const MatrixSize& size, const Description& description) {
                    return Cost{8 * size.entries + estimate(size, description.parts.front()).on_device};
                },
            .can_be_named = false};
}

}  // namespace krylith
