#include <algorithm>
#include <cfenv>
#include <cstdint>
#include <numeric>

#include <mpi.h>

#include "LduSystem.H"
#include "cyclicLduInterfaceField.H"
#include "globalIndex.H"
#include "processorLduInterfaceField.H"

static_assert(std::is_same_v<Foam::solveScalar, double>,
              "Krylith needs OpenFOAM in double or mixed precision");

namespace Foam {
namespace {

// OpenFOAM traps floating-point exceptions, and Krylith tests for infinities after it has made them.
class WithoutTraps {
public:
    WithoutTraps() { std::feholdexcept(&callers_); }
    ~WithoutTraps() { std::fesetenv(&callers_); }
    WithoutTraps(const WithoutTraps&) = delete;
    WithoutTraps& operator=(const WithoutTraps&) = delete;

private:
    std::fenv_t callers_{};
};

// What a coupled patch multiplies its neighbours' values by. It is not 1 for a component that is rotated.
solveScalarField transform_factors(const lduMatrix::solver& given, label patch, direction component) {
    const lduInterfaceField& field = given.interfaces()[patch];
    solveScalarField factors(field.interface().faceCells().size(), 1);
    if (const auto* processor = isA<processorLduInterfaceField>(field))
        processor->transformCoupleField(factors, component);
    else if (const auto* cyclic = isA<cyclicLduInterfaceField>(field))
        cyclic->transformCoupleField(factors, component);
    else
        FatalErrorInFunction << "krylith cannot solve for " << given.fieldName()
                             << ", which has a patch of type " << field.interfaceFieldType()
                             << "; of the coupled patches it takes processor and cyclic ones"
                             << exit(FatalError);
    return factors;
}

struct Triplets {
    std::vector<std::int64_t> row, column;

    void add(const labelUList& rows, label row_offset, const labelUList& columns, label column_offset) {
        for (const label i : rows) row.push_back(i + row_offset);
        for (const label j : columns) column.push_back(j + column_offset);
    }
};

// In the order of LduSystem's values.
Triplets positions_in(const lduMatrix::solver& given) {
    const lduAddressing& addressing = given.matrix().lduAddr();
    const label comm = given.matrix().mesh().comm();
    const label first = globalIndex(addressing.size(), comm).localStart(UPstream::myProcNo(comm));
    const labelList cells = identity(addressing.size(), first);
    Triplets triplets;
    triplets.add(cells, 0, cells, 0);
    triplets.add(addressing.lowerAddr(), first, addressing.upperAddr(), first);
    triplets.add(addressing.upperAddr(), first, addressing.lowerAddr(), first);

    constexpr auto sending = UPstream::commsTypes::nonBlocking;
    const lduInterfaceFieldPtrsList& patches = given.interfaces();
    const label requests = UPstream::nRequests();
    forAll(patches, patch) if (patches.set(patch)) patches[patch].interface().initInternalFieldTransfer(
        sending, cells);
    UPstream::waitRequests(requests);
    forAll(patches, patch) if (patches.set(patch))
        triplets.add(addressing.patchAddr(patch), first,
                     patches[patch].interface().internalFieldTransfer(sending, cells)(), 0);
    return triplets;
}

}  // namespace

int LduSystem::checked(int status) const {
    if (status < 0)
        FatalErrorInFunction << "krylith cannot solve for " << field_name_ << ": " << krylith_last_error()
                             << exit(FatalError);
    return status;
}

bool LduSystem::has_pattern_of(const lduMatrix::solver& given) const {
    const lduAddressing& addressing = given.matrix().lduAddr();
    return solver_ && addressing.lowerAddr() == lower_cells_ && addressing.upperAddr() == upper_cells_;
}

// False if they are the ones that it had, as in the correctors of one time step.
bool LduSystem::take_values(const lduMatrix::solver& given, direction component) {
    std::size_t taken = 0;
    bool are_new = false;
    const auto take = [&](const auto& part) {
        const std::size_t first = std::exchange(taken, taken + part.size());
        if (taken > values_.size()) values_.resize(taken);
        if (std::equal(part.begin(), part.end(), values_.begin() + first)) return;
        std::copy(part.begin(), part.end(), values_.begin() + first);
        are_new = true;
    };
    const lduMatrix& matrix = given.matrix();
    take(matrix.diag());
    take(matrix.upper());
    take(matrix.lower());
    forAll(given.interfaces(), patch) {
        if (!given.interfaces().set(patch)) continue;
        solveScalarField values = transform_factors(given, patch, component);
        forAll(values, face) values[face] *= -given.interfaceBouCoeffs()[patch][face];
        take(values);
    }
    values_.resize(taken);
    return are_new;
}

void LduSystem::set_matrix(const lduMatrix::solver& given, const string& options) {
    krylith_solver* made = nullptr;
    checked(krylith_create(&made));
    solver_.reset(made);
    if (UPstream::parRun()) {
        int ranks = 0;
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        if (ranks != UPstream::nProcs(given.matrix().mesh().comm()))
            FatalErrorInFunction << "krylith cannot solve for " << field_name_
                                 << " on only some of the ranks, as in a run of several worlds"
                                 << exit(FatalError);
        checked(krylith_set_communicator(made, MPI_Comm_c2f(MPI_COMM_WORLD)));
    }
    // OpenFOAM's residual alone says when to stop. GMRES lowers a residual soonest, which counts where
    // tolerances are loose.
    checked(krylith_set_options(made, ("--backward-tol 0 --method gmres " + options).c_str()));
    const lduAddressing& addressing = given.matrix().lduAddr();
    const Triplets triplets = positions_in(given);
    checked(krylith_set_triplets(made, addressing.size(), static_cast<std::int64_t>(values_.size()),
                                 triplets.row.data(), triplets.column.data(), values_.data(), 64, 0));
    lower_cells_ = addressing.lowerAddr();
    upper_cells_ = addressing.upperAddr();
}

void LduSystem::follow(const lduMatrix::solver& given, direction component, const string& options) {
    const WithoutTraps untrapped;
    const label comm = given.matrix().mesh().comm();
    field_name_ = given.fieldName();
    const std::size_t entries = values_.size();
    const bool has_new_values = take_values(given, component);
    if (returnReduceOr(!has_pattern_of(given) || entries != values_.size(), comm))
        set_matrix(given, options);
    else if (returnReduceOr(has_new_values, comm))
        checked(krylith_update_values(solver_.get(), static_cast<std::int64_t>(values_.size()),
                                      values_.data(), KRYLITH_REUSE_AUTO));
}

LduSystem::Outcome LduSystem::solve(const solveScalarField& residual, solveScalarField& correction,
                                    solveScalar reduction, label most_iterations) {
    const WithoutTraps untrapped;
    // A request to stop takes effect one iteration later.
    const krylith_monitor stop_at_limit = [](void* limit, int iteration, double) {
        return iteration + 1 >= *static_cast<label*>(limit) ? 1 : 0;
    };
    correction = 0;
    checked(krylith_set_monitor(solver_.get(), stop_at_limit, &most_iterations));
    checked(krylith_set_tolerance(solver_.get(), reduction, 0));
    const int status =
        checked(krylith_solve(solver_.get(), residual.size(), 1, residual.cdata(), correction.data()));
    const bool has_failed = status != KRYLITH_OK && status != KRYLITH_INTERRUPTED;
    const string warning =
        std::string(krylith_warnings(solver_.get())) + (has_failed ? krylith_last_error() : "");
    if (!warning.empty() && std::exchange(last_warning_, warning) != warning)
        WarningInFunction << "krylith, solving for " << field_name_ << ": " << warning.c_str() << endl;
    return {krylith_iterations(solver_.get()), krylith_relative_residual(solver_.get()),
            status == KRYLITH_OK};
}

}  // namespace Foam
