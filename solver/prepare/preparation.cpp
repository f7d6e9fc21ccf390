#include "solver/prepare/preparation.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/portable/auction.hpp"
#include "kernels/portable/dominance.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/prepare/graph_partition.hpp"
#include "solver/prepare/matching.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

using Matrix = DistributedMatrix<double>;

constexpr const char* matching_stage = "matching";

GlobalIndex gathered_size(const Matrix& A) { return std::max(A.total_entries(), A.rows().total()); }

// ILU(0) is the same at any scaling; only the norm that GMRES minimises may need one. Multigrid does best
// in the equations' own units, unless these differ wildly from row to row or from column to column.
bool needs_scaling(const Diagonal& diagonal, Precond precond) {
    if (precond == Precond::ilu0) return diagonal.row_power > 0 && diagonal.spread > 1e4;
    if (precond == Precond::amg) return !diagonal.is_even && diagonal.spread > 1e4;
    return factorises(precond);
}

bool needs_graph_partition(const Matrix& A, Precond precond, const Options& options) {
    if (A.comm().size() == 1 || options.reproducible || options.partition == Partitioning::rows) return false;
    if (options.partition == Partitioning::graph) return true;
    if (precond == Precond::lu || gathered_size(A) > std::min(options.gather_limit, 50'000'000)) return false;
    // Subdomains should not cut strong couplings, and in a small matrix finding such ones costs little.
    if (factorises(precond) && A.total_entries() <= 1'000'000) return true;
    return A.rows().total() >= 10'000 && 2 * A.comm().sum<GlobalIndex>(A.halo().size()) > A.rows().total();
}

Array<double> scattered(const Matrix& A, const std::vector<double>& on_root) {
    return to_device(A.device(), scatter(A.comm(), on_root, A.rows()));
}

void scale_diagonal_to_one(WorkingSystem& system, double row_power) {
    const Matrix& A = system.matrix();
    const Device& device = A.device();
    const Array<double> diagonal = diagonal_of(device, A.local());
    system.rescale({inverse_powers(device, diagonal, row_power),
                    inverse_powers(device, diagonal, 1 - row_power),
                    sequence(device, A.rows().count(), static_cast<double>(A.rows().first()), 1)});
}

std::string deficiency_on_all(const Communicator& comm, const Matching& on_root) {
    std::string text = on_root.deficiency.missing > 0 ? describe(on_root.deficiency) : "";
    comm.broadcast(text);
    return text;
}

Matching match_on_root(const Matrix& A) {
    const HostMatrix whole = gather_matrix(A);
    Matching matching;
    run_stage(A.comm(), matching_stage, [&] { matching = match(whole); });
    return matching;
}

// Exact matching is serial. On a large matrix an auction on the root's device is tried first.
bool match_quickly(WorkingSystem& system) {
    const Matrix& A = system.matrix();
    const Device& device = A.device();
    if (A.total_entries() < 500'000) return false;
    const bool alone = A.comm().size() == 1;
    std::optional<Rescaling> found =
        match_by_auction(device, alone ? A.local() : to_device_matrix(device, gather_matrix(A)).view(),
                         [] { return may_go_on(matching_stage); });
    run_stage(A.comm(), matching_stage);
    if (A.comm().any(!found) || !found) return false;
    for (Array<double>* values : {&found->row_scale, &found->column_scale, &found->new_column})
        if (!alone) *values = scattered(A, to_host(device, *values));
    system.rescale(std::move(*found));
    return true;
}

// Columns are permuted, so that rows stay with their ranks.
std::string match_and_scale(WorkingSystem& system) {
    const Matrix& A = system.matrix();
    run_stage(A.comm(), matching_stage);
    if (match_quickly(system)) return "";
    const Matching matching = match_on_root(A);
    std::vector<double> new_column(matching.column_of_row.size());
    for (std::size_t i = 0; i < new_column.size(); ++i)
        new_column[matching.column_of_row[i]] = static_cast<double>(i);
    system.rescale(
        {scattered(A, matching.row_scale), scattered(A, matching.column_scale), scattered(A, new_column)});
    return deficiency_on_all(A.comm(), matching);
}

// Rows keep their order within a part.
void partition_by_graph(WorkingSystem& system, int block_size) {
    const Matrix& A = system.matrix();
    const int ranks = A.comm().size();
    const HostMatrix whole = gather_matrix(A);
    std::vector<int> part;
    run_stage(A.comm(), "partitioning", [&] {
        if (A.comm().is_root()) part = partition_graph(whole, ranks, block_size);
    });

    Parcels<GlobalIndex> old_rows{std::vector<GlobalIndex>(part.size()), std::vector<std::int64_t>(ranks)};
    for (const int rank : part) ++old_rows.counts[rank];
    std::vector<GlobalIndex> next(ranks);
    std::exclusive_scan(old_rows.counts.begin(), old_rows.counts.end(), next.begin(), GlobalIndex{0});
    std::vector<double> new_number(part.size());
    for (Index i = 0; i < whole.rows(); ++i) {
        new_number[i] = static_cast<double>(next[part[i]]);
        old_rows.values[next[part[i]]++] = i;
    }
    Array<double> own_new_number = scattered(A, new_number);
    system.redistribute(std::move(own_new_number), A.comm().exchange(old_rows).values);
}

}  // namespace

Diagonal assess_diagonal(Matrix& A) {
    const Array<double> diagonal = diagonal_of(A.device(), A.local());
    A.comm().agree();
    const Dominance found = A.comm().merged(measure_dominance(A.device(), A.local(), A.with_halo(diagonal)));
    const double spread = found.largest_diagonal.value * found.largest_inverse_diagonal.value;
    if (found.largest_inverse_diagonal.value > 1e300) return {};
    // Among equals, rows come first, since that also evens out the residual.
    Diagonal best{found.by_rows.value, 1, spread};
    for (const Diagonal& other :
         {Diagonal{found.by_both.value, 0.5, spread}, Diagonal{found.by_columns.value, 0, spread}})
        if (!best.is_best() && other.largest_entry < best.largest_entry) best = other;
    best.is_even = found.by_both.value <= 2;
    best.is_diffusive = found.opposing.value > 3 * found.agreeing.value;
    return best;
}

std::string explain_deficiency(const Matrix& A) { return deficiency_on_all(A.comm(), match_on_root(A)); }

bool is_gatherable(const Matrix& A, const Options& options) {
    return gathered_size(A) <= options.gather_limit;
}

void require_gatherable(const Matrix& A, const Options& options, const char* step) {
    if (!is_gatherable(A, options))
        throw input_error(
            "{} brings the whole matrix onto one rank, and its {} entries are over the limit of {}; "
            "raise --gather-limit if that rank has about 50 bytes of host memory for each",
            step, gathered_size(A), options.gather_limit);
}

Preparation prepare(CheckedMatrix& A, const Diagonal& diagonal, Precond precond, bool matching,
                    const Options& options) {
    Preparation done{WorkingSystem(A.matrix)};
    if (matching) {
        require_gatherable(A.matrix, options, "the diagonal is weak, so the matrix needs matching, which");
        done.deficiency = match_and_scale(done.system);
    } else if (needs_scaling(diagonal, precond)) {
        scale_diagonal_to_one(done.system, options.method == Method::cg ? 0.5 : diagonal.row_power);
    }
    done.partitioned = needs_graph_partition(done.system.matrix(), precond, options);
    if (done.partitioned) {
        require_gatherable(A.matrix, options, "graph partitioning");
        partition_by_graph(done.system, A.block_size);
    }
    return done;
}

}  // namespace krylith
