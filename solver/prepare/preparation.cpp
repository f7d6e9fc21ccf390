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

// This rank's share of what the root's device holds for each row.
Array<double> share_of(const Matrix& A, Array<double> on_root) {
    return A.comm().size() == 1 ? std::move(on_root) : scattered(A, to_host(A.device(), on_root));
}
Array<double> share_of_scales(const Matrix& A, bool as_complex, const Array<double>& on_root) {
    return share_of(A, as_complex ? each_twice(A.device(), on_root) : on_root.shared());
}

std::string deficiency_on_all(const Communicator& comm, const Matching& on_root) {
    std::string text = on_root.deficiency.missing > 0 ? describe(on_root.deficiency) : "";
    comm.broadcast(text);
    return text;
}

HostMatrix gathered(const Matrix& A, bool as_complex) {
    return as_complex ? to_host_matrix<double>(A.device(), WholeMatrix(A, true).view()) : gather_matrix(A);
}

Matching match_on_root(const Matrix& A, bool as_complex) {
    const HostMatrix whole = gathered(A, as_complex);
    Matching matching;
    run_stage(A.comm(), matching_stage, [&] { matching = match(whole); });
    return matching;
}

// Exact matching is serial. On a large matrix an auction on the root's device is tried first. The root gets
// all of the result.
std::optional<Rescaling> match_quickly(const Matrix& A, bool as_complex) {
    const Device& device = A.device();
    run_stage(A.comm(), matching_stage);
    if (A.total_entries() < (as_complex ? 2'000'000 : 500'000)) return {};
    std::optional<Rescaling> found =
        match_by_auction(device, WholeMatrix(A, as_complex).view(), [] { return may_go_on(matching_stage); });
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
std::string match_and_scale(WorkingSystem& system, bool as_complex) {
    const Matrix& A = system.matrix();
    const Device& device = A.device();
    std::optional<Rescaling> found = match_quickly(A, as_complex);
    Matching matching;
    if (!found) {
        matching = match_on_root(A, as_complex);
        std::vector<double> new_column(matching.column_of_row.size());
        for (std::size_t i = 0; i < new_column.size(); ++i)
            new_column[matching.column_of_row[i]] = static_cast<double>(i);
        found = {to_device(device, matching.row_scale), to_device(device, matching.column_scale),
                 to_device(device, new_column)};
    }
    system.rescale(
        {share_of_scales(A, as_complex, found->row_scale),
         share_of_scales(A, as_complex, found->column_scale),
         share_of(A, as_complex ? each_pair(device, found->new_column) : std::move(found->new_column))});
    return deficiency_on_all(A.comm(), matching);
}

FoundSymmetry find_symmetry(const Matrix& A, bool as_complex) {
    const WholeMatrix whole(A, as_complex);
    FoundSymmetry found;
    run_stage(A.comm(), "looking for symmetry",
              [&] { found = symmetry_of(A.device(), whole.view(), whole.view().complex_value); });
    A.comm().broadcast(found);
    return found;
}

void equilibrate(WorkingSystem& system, bool as_complex, bool is_symmetric, std::vector<Index>& partners) {
    const Matrix& A = system.matrix();
    const WholeMatrix whole(A, as_complex);
    Scales scales;
    run_stage(A.comm(), "scaling", [&] {
        scales = equilibrating_scales(A.device(), whole.view(), is_symmetric);
        if (is_symmetric) partners = greedy_partners(A.device(), whole.view(), scales.of_rows);
    });
    system.scale(
        {share_of_scales(A, as_complex, scales.of_rows), share_of_scales(A, as_complex, scales.of_columns)});
}

std::string match_symmetrically(WorkingSystem& system, bool as_complex, std::vector<Index>& partners) {
    const Matrix& A = system.matrix();
    const Device& device = A.device();
    Matching matching;
    if (const std::optional<Rescaling> found = match_quickly(A, as_complex)) {
        const std::vector<double> new_column = to_host(device, found->new_column);
        matching = {std::vector<Index>(new_column.size()), to_host(device, found->row_scale),
                    to_host(device, found->column_scale)};
        for (Index j = 0; j < std::ssize(new_column); ++j)
            matching.column_of_row[static_cast<Index>(new_column[j])] = j;
    } else {
        matching = match_on_root(A, as_complex);
    }
    SymmetricMatching symmetric = symmetrised(matching, gathered(A, as_complex));
    partners = std::move(symmetric.partners);
    const Array<double> scale = share_of_scales(A, as_complex, to_device(device, symmetric.scale));
    system.scale({scale.shared(), scale.shared()});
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
