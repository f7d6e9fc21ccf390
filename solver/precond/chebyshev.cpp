// M = p(D^-1 A) D^-1, where D is the block diagonal, and 1 - t p(t) is the Chebyshev polynomial that is least
// over the upper part of D^-1 A's spectrum. It needs products alone: no sums over ranks and no triangular
// solves.
#include <algorithm>
#include <numbers>

#include "solver/core/registry.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {
namespace {

constexpr int power_steps = 15;
constexpr double safety = 1.1;  // power steps come from below, and the polynomial soars past its interval

// Over [1 / ratio, 1], in Leja's order: each is as far as can be from those before, so that no partial
// product grows large enough to spoil the rest by rounding.
std::vector<double> chebyshev_roots(int degree, double ratio) {
    std::vector<double> roots(degree);
    for (int k = 0; k < degree; ++k)
        roots[k] = (1 + 1 / ratio + (1 - 1 / ratio) * std::cos(std::numbers::pi * (k + 0.5) / degree)) / 2;
    for (auto next = roots.begin() + 1; next != roots.end(); ++next) {
        const auto distance = [&](double root) {
            double product = 1;
            for (auto taken = roots.begin(); taken != next; ++taken) product *= std::abs(root - *taken);
            return product;
        };
        std::iter_swap(next, std::ranges::max_element(next, roots.end(), {}, distance));
    }
    return roots;
}

template <class T>
class Chebyshev : public Preconditioner<T> {
public:
    Chebyshev(const Problem<T>& problem, std::vector<double> roots)
        : A_(problem.A),
          D_(build(undamped(problem), described("block-jacobi")).M),
          roots_(std::move(roots)),
          residual_(A_.device(), A_.rows().count()) {}

    // A step for each root: y += D^-1 (x - A y) / root, from y = 0.
    void apply(MultiVector<const T> x, MultiVector<T> y, Transpose transpose) override {
        DistributedMatrix<T>& A = transpose == Transpose::no ? A_ : *transposed_;
        const MultiVector<T> r = residual_.first(x.count());
        for (std::size_t k = 0; k < roots_.size(); ++k) {
            const double root = top_ * roots_[k];
            divide_all<T, T>(A.device(), x, root, r);
            if (k == 0) {
                D_->apply(r, y, transpose);
            } else {
                A.multiply_all(y, r, static_cast<T>(-1 / root), r);
                D_->add_applied(A.device(), r, y, {}, transpose);
            }
        }
    }
    void make_room(int vectors) override {
        residual_.make_room(A_.device(), vectors);
        A_.make_room(vectors);
        if (transposed_ != nullptr) transposed_->make_room(vectors);
    }
    void prepare_transpose(DistributedMatrix<T>& transposed) override {
        transposed_ = &transposed;
        D_->prepare_transpose(transposed);
    }
    bool refresh(const Problem<T>& problem) override {
        transposed_ = nullptr;
        return D_->refresh(undamped(problem)) && find_top();
    }

    void describe(Result& result) const override { D_->describe(result); }
    GlobalIndex entries() const override { return D_->entries(); }
    double refresh_work() const override {
        return power_steps * (A_.local().entries + 6.0 * A_.rows().count());
    }

    // Of the spectrum, by the power method. False if that overflows or finds nothing.
    bool find_top() {
        const Device& device = A_.device();
        Array<T> v(device, A_.rows().count());
        const std::span<T> product = residual_.first(1)[0];
        fill_random<T>(device, v, A_.rows().first(), 0);
        double growth = length_of(v);
        for (int step = 0; step < power_steps && std::isnormal(growth); ++step) {
            A_.multiply(v, product, static_cast<T>(1 / growth));
            D_->apply(product, v, Transpose::no);
            growth = length_of(v);
        }
        top_ = safety * growth;
        return std::isnormal(top_);
    }

private:
    static Problem<T> undamped(Problem<T> problem) {
        problem.wants_smoother = false;
        if (problem.is_matched) problem.block_size = 1;
        return problem;
    }
    double length_of(std::span<const T> v) {
        if constexpr (std::is_same_v<T, double>)
            return length(A_, v);
        else
            return A_.comm().merged(norm(A_.device(), v)).value();
    }

    DistributedMatrix<T>& A_;
    DistributedMatrix<T>* transposed_ = nullptr;
    std::unique_ptr<Preconditioner<T>> D_;
    std::vector<double> roots_;  // over top_
    double top_ = 1;
    MultiArray<T> residual_;
};

template <class T>
Built<T> build_chebyshev(const Problem<T>& problem, const Description& description) {
    const double degree = description.number("degree", problem.wants_smoother ? 2 : 8);
    // A smoother leaves the lower part to the coarser levels. Alone, it reaches as low as its degree can
    // damp.
    const double ratio = description.number("ratio", problem.wants_smoother ? 4 : 2 * degree * degree);
    auto M = std::make_unique<Chebyshev<T>>(problem, chebyshev_roots(static_cast<int>(degree), ratio));
    if (!M->find_top()) return {.flaw = "the largest eigenvalue could not be estimated"};
    return {std::move(M)};
}

}  // namespace

Factory chebyshev_factory() {
    return {.name = "chebyshev",
            .build = build_chebyshev<double>,
            .build_single = build_chebyshev<float>,
            .estimate = [](const MatrixSize& size,
                           const Description&) { return Cost{8 * size.rows * (size.block_size + 2)}; },
            .parameters = {{.name = "degree",
                            .help = "The polynomial's degree; auto is 8, or 2 for a smoother",
                            .least = 1,
                            .most = 64,
                            .is_whole = true},
                           {.name = "ratio",
                            .help = "The largest eigenvalue over the smallest one that is damped",
                            .least = 1,
                            .most = 1e6}},
            .needs_diagonal = true,
            .needs_scaling = [](const Diagonal& diagonal) { return diagonal.spread > 1e4; },
            .multiplies_by_matrix = true,
            .keeps_symmetry = true,
            .is_reproducible = true,
            .can_smooth = true};
}

}  // namespace krylith
