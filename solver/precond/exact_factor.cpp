#include "solver/precond/exact_factor.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>
#include <stdexcept>

#include <klu.h>

namespace krylith {
namespace {

// The diagonal is the pivot unless it is smaller than this, relative to the best candidate.
constexpr double pivot_tolerance = 1e-3;
// Shifts of the diagonal that are tried in turn on a matrix with a zero pivot.
constexpr double first_shift = 1e-12, shift_growth = 1e3;

// Stored zeros would hide block triangular form. With a whole diagonal, KLU keeps the caller's matching.
HostMatrix nonzeros_and_diagonal(const HostMatrix& A) {
    HostMatrix result;
    result.column.reserve(A.entries());
    result.value.reserve(A.entries());
    const auto add = [&](Index j, double value) {
        result.column.push_back(j);
        result.value.push_back(value);
    };
    for (Index i = 0; i < A.rows(); ++i) {
        Index k = A.row_start[i];
        const Index end = A.row_start[i + 1];
        for (; k < end && A.column[k] < i; ++k)
            if (A.value[k] != 0) add(A.column[k], A.value[k]);
        add(i, k < end && A.column[k] == i ? A.value[k++] : 0);
        for (; k < end; ++k)
            if (A.value[k] != 0) add(A.column[k], A.value[k]);
        if (std::ssize(result.column) > most_per_rank) throw std::bad_alloc();
        result.row_start.push_back(static_cast<Index>(result.column.size()));
    }
    return result;
}

void enlarge_diagonal(HostMatrix& A, double shift) {
    for (Index i = 0; i < A.rows(); ++i)
        for (Index k = A.row_start[i]; k < A.row_start[i + 1]; ++k)
            if (A.column[k] == i) A.value[k] += std::copysign(shift, A.value[k]);
}

}  // namespace

// KLU reads rows as columns, so it holds the factors of A^T. It takes no matrix without rows, for which
// `symbolic` and `numeric` stay null.
struct ExactFactor::Klu {
    klu_common common{};
    klu_symbolic* symbolic = nullptr;
    klu_numeric* numeric = nullptr;

    Klu() {
        klu_defaults(&common);
        common.tol = pivot_tolerance;
        common.scale = 0;
    }
    Klu(const Klu&) = delete;
    Klu& operator=(const Klu&) = delete;
    ~Klu() {
        klu_free_numeric(&numeric, &common);
        klu_free_symbolic(&symbolic, &common);
    }

    void check() const {
        if (common.status == KLU_OUT_OF_MEMORY || common.status == KLU_TOO_LARGE) throw std::bad_alloc();
        if (common.status == KLU_INVALID) throw std::logic_error("KLU was given a malformed matrix");
    }
    std::span<double> pivots() const {
        return {static_cast<double*>(numeric->Udiag), static_cast<std::size_t>(numeric->n)};
    }
};

ExactFactor::ExactFactor(HostMatrix A) : A_(std::move(A)), klu_(std::make_unique<Klu>()) {
    if (A_.rows() == 0) return;
    A_ = nonzeros_and_diagonal(A_);
    klu_->symbolic = klu_analyze(A_.rows(), A_.row_start.data(), A_.column.data(), &klu_->common);
    klu_->check();
}

ExactFactor::ExactFactor(ExactFactor&&) noexcept = default;
ExactFactor& ExactFactor::operator=(ExactFactor&&) noexcept = default;
ExactFactor::~ExactFactor() = default;

double ExactFactor::estimated_entries() const {
    const klu_symbolic* symbolic = klu_->symbolic;
    return symbolic ? symbolic->lnz + symbolic->unz - symbolic->n + symbolic->nzoff : 0;
}

double ExactFactor::estimated_flops() const { return klu_->symbolic ? klu_->symbolic->est_flops : 0; }

double ExactFactor::estimated_bytes() const {
    constexpr double per_entry = sizeof(double) + sizeof(Index), per_row = 120;  // permutations and workspace
    return per_entry * (klu_->common.initmem_amd * estimated_entries() + A_.entries()) + per_row * A_.rows();
}

bool ExactFactor::try_to_factorise() {
    klu_free_numeric(&klu_->numeric, &klu_->common);
    klu_->numeric =
        klu_factor(A_.row_start.data(), A_.column.data(), A_.value.data(), klu_->symbolic, &klu_->common);
    klu_->check();
    return klu_->numeric && std::ranges::all_of(klu_->pivots(), [](double p) { return std::isfinite(p); });
}

void ExactFactor::factorise() {
    if (A_.rows() == 0) return;
    for (double shift = first_shift; !try_to_factorise(); shift *= shift_growth) {
        if (std::isinf(shift)) throw std::logic_error("KLU was given values that are not finite");
        was_singular_ = true;
        enlarge_diagonal(A_, shift);
    }
    // Rounding usually leaves noise in place of a zero pivot. Raising it is a change of rank one.
    const double noise = std::numeric_limits<double>::epsilon() * A_.rows();
    for (double& pivot : klu_->pivots()) {
        if (std::abs(pivot) >= noise) continue;
        was_singular_ = true;
        pivot = std::copysign(noise, pivot);
    }
    chosen_pivots_.assign(klu_->pivots().begin(), klu_->pivots().end());
}

bool ExactFactor::take_values(const HostMatrix& A) {
    for (Index i = 0; i < A.rows(); ++i) {
        Index q = A_.row_start[i];
        const Index end = A_.row_start[i + 1];
        std::fill(A_.value.begin() + q, A_.value.begin() + end, 0);
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            while (q < end && A_.column[q] < A.column[p]) ++q;
            if (q < end && A_.column[q] == A.column[p])
                A_.value[q] = A.value[p];
            else if (A.value[p] != 0)
                return false;
        }
    }
    return true;
}

bool ExactFactor::old_pivots_serve() {
    if (klu_refactor(A_.row_start.data(), A_.column.data(), A_.value.data(), klu_->symbolic, klu_->numeric,
                     &klu_->common) == 0)
        return false;
    const double noise = std::numeric_limits<double>::epsilon() * A_.rows();
    return std::ranges::equal(klu_->pivots(), chosen_pivots_, [&](double now, double then) {
        const double change = std::abs(now / then);
        return change > pivot_tolerance && change < 1 / pivot_tolerance && std::abs(now) >= noise;
    });
}

bool ExactFactor::refactorise(const HostMatrix& A) {
    if (A_.rows() == 0) return true;
    if (was_singular_ || !take_values(A)) return false;
    if (!old_pivots_serve()) factorise();
    return !was_singular_;
}

GlobalIndex ExactFactor::entries() const {
    const klu_numeric* numeric = klu_->numeric;
    return numeric ? GlobalIndex{numeric->lnz} + numeric->unz - numeric->n + numeric->nzoff : 0;
}

void ExactFactor::solve(std::span<double> x) {
    if (A_.rows() == 0) return;
    klu_tsolve(klu_->symbolic, klu_->numeric, A_.rows(), 1, x.data(), &klu_->common);
    klu_->check();
}

}  // namespace krylith
