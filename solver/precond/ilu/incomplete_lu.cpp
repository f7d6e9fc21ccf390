#include "solver/precond/ilu/incomplete_lu.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "kernels/portable/ilu0.hpp"
#include "kernels/portable/rows.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/ilu/ilut_factor.hpp"
#include "solver/precond/ilu/subdomain.hpp"
#include "solver/prepare/ordering.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

struct Factorised {
    Subdomain subdomain;
    TriangularFactors<double> factors;
};

class Schwarz : public Preconditioner<double> {
public:
    using Factorise = std::function<Factorised(const DistributedMatrix<double>&)>;

    // `slowness` is what one operation of the factorisation costs, against one of the solve.
    Schwarz(const DistributedMatrix<double>& A, Factorise factorise, double slowness)
        : factorise_(std::move(factorise)), slowness_(slowness), rows_(std::max(1, A.rows().count())) {
        Schwarz::refresh(A, 0);
    }

    void apply(std::span<const double> x, std::span<double> y) override {
        auto& [subdomain, factors] = *made_;
        factors.solve(subdomain.restrict(x), subdomain.solution(y));
        subdomain.keep_own(y);
    }
    GlobalIndex entries() const override { return made_->factors.entries(); }

    bool refresh(const DistributedMatrix<double>& A, double) override {
        made_.reset();
        made_ = std::make_unique<Factorised>(factorise_(A));
        made_->subdomain.release_matrix();
        return true;
    }
    // Each entry of L brings in a row of U, and the factors are then copied and scheduled.
    double refresh_work() const override {
        const auto stored = static_cast<double>(entries());
        return slowness_ * stored * (stored / rows_ / 4 + 10);
    }

private:
    Factorise factorise_;
    double slowness_, rows_;
    std::unique_ptr<Factorised> made_;
};

// In a random order an entry lies about a quarter of the matrix from the diagonal, and the factors are weak.
void unscramble(const Device& device, Subdomain& subdomain) {
    const CsrView<double> A = subdomain.matrix();
    if (A.rows > 1000 && total_distance_from_diagonal(device, A) > 0.125 * A.rows * A.entries)
        subdomain.reorder(narrow_band_order(to_host_matrix(device, A)));
}

Factorised ilu0(const DistributedMatrix<double>& A, SchwarzSettings schwarz, bool whole_blocks) {
    // Under a strong diagonal a small pivot is usually right; after matching it usually starts a blow-up.
    const double least_pivot = schwarz.strong_diagonal ? 1e-10 : 1e-2;
    const Device& device = A.device();
    run_stage(A.comm(), "factorising for ilu0");
    Subdomain subdomain(A, schwarz.overlap, schwarz.block_size);
    Csr<double> padded;
    if (whole_blocks)
        padded = pad_to_blocks(device, subdomain.matrix(), schwarz.block_size);
    else
        unscramble(device, subdomain);
    auto factors =
        factor_ilu0<double>(device, whole_blocks ? padded.view() : subdomain.matrix(), least_pivot);
    return {std::move(subdomain), std::move(factors)};
}

Factorised ilut(const DistributedMatrix<double>& A, SchwarzSettings schwarz, double fill) {
    const Device& device = A.device();
    Subdomain subdomain(A, schwarz.overlap, schwarz.block_size);
    // Minimum degree serves where the budget holds most of the fill. On a large grid it does not.
    run_stage(A.comm(), "ordering for ilut", [&] {
        if (schwarz.strong_diagonal && A.total_entries() > 300'000)
            unscramble(device, subdomain);
        else
            subdomain.reorder(minimum_degree_order(to_host_matrix(device, subdomain.matrix())));
    });
    const double share =
        subdomain.matrix().entries / std::max(1.0, A.comm().sum(1.0 * subdomain.matrix().entries));
    const IlutSettings settings{.most_entries =
                                    std::min<double>(fill * share * A.total_entries(), most_per_rank)};
    Csr<double> LU;
    run_stage(A.comm(), "factorising for ilut", [&] {
        LU = to_device_matrix(device, factor_ilut(to_host_matrix(device, subdomain.matrix()), settings));
    });
    TriangularFactors<double> factors(device, LU.view(), diagonal_of(device, LU.view()),
                                      schedule(device, LU.view(), Side::lower));
    return {std::move(subdomain), std::move(factors)};
}

}  // namespace

std::unique_ptr<Preconditioner<double>> make_ilu0(const DistributedMatrix<double>& A, SchwarzSettings schwarz,
                                                  bool whole_blocks) {
    return std::make_unique<Schwarz>(
        A, [=](const auto& matrix) { return ilu0(matrix, schwarz, whole_blocks); }, 1);
}

std::unique_ptr<Preconditioner<double>> make_ilut(const DistributedMatrix<double>& A, SchwarzSettings schwarz,
                                                  double fill) {
    return std::make_unique<Schwarz>(
        A, [=](const auto& matrix) { return ilut(matrix, schwarz, fill); },
        A.device().is_gpu() ? 100 : 4);  // one core factorises it
}

}  // namespace krylith
