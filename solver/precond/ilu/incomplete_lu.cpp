// Incomplete factors of each rank's subdomain, applied on the device as restricted additive Schwarz.
#include <algorithm>
#include <functional>
#include <utility>

#include "kernels/portable/ilu0.hpp"
#include "kernels/portable/rows.hpp"
#include "solver/core/registry.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/ilu/ilut_factor.hpp"
#include "solver/precond/ilu/subdomain.hpp"
#include "solver/prepare/ordering.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

struct SchwarzSettings {
    explicit SchwarzSettings(const Problem<double>& problem)
        : overlap(overlap_for(problem)),
          block_size(problem.block_size),
          strong_diagonal(!problem.is_matched) {}

    int overlap;
    int block_size;        // the overlap takes whole blocks
    bool strong_diagonal;  // as given, with no matching
};

struct Factorised {
    Subdomain subdomain;
    TriangularFactors<double> factors;
    std::optional<TriangularFactors<double>> transposed;
};

class Schwarz : public Preconditioner<double> {
public:
    using Factorise = std::function<Factorised(const DistributedMatrix<double>&)>;

    // `slowness` is what one operation of the factorisation costs, against one of the solve.
    static Built<double> build(const Problem<double>& problem, Factorise factorise, double slowness) {
        auto M = std::make_unique<Schwarz>();
        M->factorise_ = std::move(factorise);
        M->slowness_ = slowness;
        M->rows_ = std::max(1, problem.A.rows().count());
        if (!M->refresh(problem)) return {.flaw = "its factors are unstable"};
        return {std::move(M)};
    }

    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) override {
        auto& [subdomain, factors, transposed] = *made_;
        if (transpose == Transpose::no) {
            factors.solve(subdomain.restrict(x), subdomain.solution(y));
            subdomain.keep_own(y);
        } else {
            transposed->solve(subdomain.pad_own(x), subdomain.solution(y));
            subdomain.add_to_owners(y);
        }
    }
    void make_room(int vectors) override {
        made_->subdomain.make_room(vectors);
        made_->factors.make_room(vectors);
        if (made_->transposed) made_->transposed->make_room(vectors);
    }
    void prepare_transpose(DistributedMatrix<double>&) override {
        if (made_->transposed) return;
        made_->subdomain.prepare_transpose();
        made_->transposed.emplace(made_->factors.transposed());
    }
    bool refresh(const Problem<double>& problem) override {
        made_.reset();
        made_ = std::make_unique<Factorised>(factorise_(problem.A));
        made_->subdomain.release_matrix();
        return is_stable(problem.A);
    }

    GlobalIndex entries() const override { return made_->factors.entries(); }
    // Each entry of L brings in a row of U, and the factors are then copied and scheduled.
    double refresh_work() const override {
        const auto stored = static_cast<double>(entries());
        return slowness_ * stored * (stored / rows_ / 4 + 10);
    }

private:
    // A M should leave a vector about as long as it was. Past 1 / eps, rounding is all that is left of it.
    bool is_stable(DistributedMatrix<double>& A) {
        const Device& device = A.device();
        Array<double> probe(device, A.rows().count()), solved(device, probe.size());
        fill_random<double>(device, probe, A.rows().first(), 0);
        A.comm().agree();
        apply(probe, solved, Transpose::no);
        A.multiply(solved, probe);
        return A.comm().merged(norm<double>(device, probe)).value() < 1e16 * std::sqrt(A.rows().total());
    }

    Factorise factorise_;
    double slowness_ = 1, rows_ = 1;
    std::unique_ptr<Factorised> made_;
};

// In a random order an entry lies about a quarter of the matrix from the diagonal, and the factors are weak.
void unscramble(const Device& device, Subdomain& subdomain) {
    const CsrView<double> A = subdomain.matrix();
    if (A.rows > 1000 && total_distance_from_diagonal(device, A) > 0.125 * A.rows * A.entries)
        subdomain.reorder(narrow_band_order(to_host_matrix(device, A)));
}

// On the device. With `whole_blocks`, fill is kept wherever a block has an entry.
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

// On the host, with at most `fill` times the entries of A.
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

Built<double> build_ilu0(const Problem<double>& problem, const Description&) {
    const SchwarzSettings schwarz(problem);
    // Cells of many species meet through diagonal blocks, and to fill those would multiply the work.
    const bool whole_blocks = problem.options.block_size > 1 && problem.options.block_size <= 32;
    return Schwarz::build(
        problem, [=](const DistributedMatrix<double>& A) { return ilu0(A, schwarz, whole_blocks); }, 1);
}

Built<double> build_ilut(const Problem<double>& problem, const Description& description) {
    const SchwarzSettings schwarz(problem);
    const double fill = description.number("fill", problem.options.fill);
    problem.A.device().give_back_spare();  // the factorisation takes its memory from outside the pool
    return Schwarz::build(
        problem, [=](const DistributedMatrix<double>& A) { return ilut(A, schwarz, fill); },
        problem.A.device().is_gpu() ? 100 : 4);  // one core factorises it
}

}  // namespace

Factory ilu0_factory() {
    return {.name = "ilu0",
            .build = build_ilu0,
            .estimate = [](const MatrixSize& size, const Description&) { return Cost{24 * size.entries}; },
            .effort = {.setup = 30, .iteration = 3, .launches = 100, .iterations = 100},
            .needs_diagonal = true,
            .needs_scaling = rows_need_scaling,
            .locality = Locality::subdomains,
            .keeps_symmetry = true};
}

Factory ilut_factory() {
    return {.name = "ilut",
            .build = build_ilut,
            .estimate =
                [](const MatrixSize& size, const Description& description) {
                    const double factors = 12 * description.number("fill", Options{}.fill) * size.entries;
                    return Cost{2 * factors, factors};
                },
            .effort = {.setup = 1000,
                       .iteration = 10,
                       .launches = 500,
                       .iterations = 100,
                       .is_set_up_by_one_thread = true},
            .needs_diagonal = true,
            .needs_scaling = [](const Diagonal&) { return true; },
            .locality = Locality::subdomains};
}

}  // namespace krylith
