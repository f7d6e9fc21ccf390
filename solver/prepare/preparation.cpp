#include "solver/prepare/preparation.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/portable/auction.hpp"
#include "kernels/portable/dominance.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/whole_matrix.hpp"
#include "solver/prepare/graph_partition.hpp"
#include "solver/prepare/matching.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

using Matrix = DistributedMatrix<double>;

constexpr const char* matching_stage = "matching";

Array<double> scattered(const Matrix& A, const std::vector<double>& on_root) {
    return to_device(A.device(), scatter(A.comm(), on_root, A.rows()));
}

std::string deficiency_on_all(const Communicator& comm, const Matching& on_root) {
    std::string text = on_root.deficiency.missing > 0 ? describe(on_root.deficiency) : "";
    comm.broadcast(text);
    return text;
}

// Of the complex matrix whose real form is R.
HostMatrix moduli_of(const HostMatrix& R) {
    HostMatrix A;
    for (Index i = 0; i < R.rows(); i += 2) {
        for (Index p = R.row_start[i]; p < R.row_start[i + 1]; p += 2) {
            A.column.push_back(R.column[p] / 2);
            A.value.push_back(modulus({R.value[p], R.value[p + 1]}));
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

Matching match_on_root(const Matrix& A, bool is_complex = false) {
    const HostMatrix whole = is_complex ? moduli_of(gather_matrix(A)) : gather_matrix(A);
    Matching matching;
    run_stage(A.comm(), matching_stage, [&] { matching = match(whole); });
    return matching;
}

// Exact matching is serial. On a large matrix an auction on the root's device is tried first. The root gets
// all of the result.
std::optional<Rescaling> match_quickly(const Matrix& A) {
    const Device& device = A.device();
    run_stage(A.comm(), matching_stage);
    if (A.total_entries() < 500'000) return {};
    std::optional<Rescaling> found =
        match_by_auction(device, WholeMatrix(A).view(), [] { return may_go_on(matching_stage); });
    run_stage(A.comm(), matching_stage);
    if (A.comm().any(!found)) return {};
    return found;
}

}  // namespace

GlobalIndex gathered_size(const Matrix& A) { return std::max(A.total_entries(), A.rows().total()); }

void scale_diagonal_to_one(WorkingSystem& system, double row_power) {
    const Matrix& A = system.matrix();
    const Device& device = A.device();
    const Array<double> diagonal = diagonal_of(device, A.local());
    system.scale(
        {inverse_powers(device, diagonal, row_power), inverse_powers(device, diagonal, 1 - row_power)});
}

// Columns are permuted, so that rows stay with their ranks.
std::string match_and_scale(WorkingSystem& system) {
    const Matrix& A = system.matrix();
    if (std::optional<Rescaling> found = match_quickly(A)) {
        for (Array<double>* values : {&found->row_scale, &found->column_scale, &found->new_column})
            if (A.comm().size() > 1) *values = scattered(A, to_host(A.device(), *values));
        system.rescale(std::move(*found));
        return "";
    }
    const Matching matching = match_on_root(A);
    std::vector<double> new_column(matching.column_of_row.size());
    for (std::size_t i = 0; i < new_column.size(); ++i)
        new_column[matching.column_of_row[i]] = static_cast<double>(i);
    system.rescale(
        {scattered(A, matching.row_scale), scattered(A, matching.column_scale), scattered(A, new_column)});
    return deficiency_on_all(A.comm(), matching);
}

FoundSymmetry find_symmetry(const Matrix& A) {
    const WholeMatrix whole(A);
    FoundSymmetry found;
    run_stage(A.comm(), "looking for symmetry", [&] { found = symmetry_of(A.device(), whole.view()); });
    A.comm().broadcast(found);
    return found;
}

void equilibrate(WorkingSystem& system, bool is_symmetric, std::vector<Index>& partners) {
    const Matrix& A = system.matrix();
    const WholeMatrix whole(A);
    Scales scales;
    run_stage(A.comm(), "scaling", [&] {
        scales = equilibrating_scales(A.device(), whole.view(), is_symmetric);
        if (is_symmetric) partners = greedy_partners(A.device(), whole.view(), scales.of_rows);
    });
    system.scale({whole.share_of(scales.of_rows), whole.share_of(scales.of_columns)});
}

std::string match_symmetrically(WorkingSystem& system, std::vector<Index>& partners) {
    const Matrix& A = system.matrix();
    const Device& device = A.device();
    Matching matching;
    if (const std::optional<Rescaling> found = match_quickly(A)) {
        const std::vector<double> new_column = to_host(device, found->new_column);
        matching = {std::vector<Index>(new_column.size()), to_host(device, found->row_scale),
                    to_host(device, found->column_scale)};
        for (Index j = 0; j < std::ssize(new_column); ++j)
            matching.column_of_row[static_cast<Index>(new_column[j])] = j;
    } else {
        matching = match_on_root(A);
    }
    SymmetricMatching symmetric = symmetrised(matching, gather_matrix(A));
    partners = std::move(symmetric.partners);
    system.scale({scattered(A, symmetric.scale), scattered(A, symmetric.scale)});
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

std::string explain_deficiency(const Matrix& A, bool is_complex) {
    return deficiency_on_all(A.comm(), match_on_root(A, is_complex));
}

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

}  // namespace krylith
