#include "solver/precond/amg/prolongation.hpp"

#include <algorithm>
#include <utility>

#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/coarsening.hpp"
#include "kernels/portable/columns.hpp"
#include "kernels/portable/components.hpp"
#include "kernels/portable/interpolation.hpp"
#include "kernels/portable/nodes.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/matrix/algebra.hpp"

namespace krylith {
namespace {

constexpr int most_weights = 4;
constexpr int smoothing_sweeps = 20;
constexpr GlobalIndex least_rows_per_rank = 2000;  // with fewer, messages cost more than the work

// Integers for each local column of a matrix, passed between its owner and the ranks that use it.
class Sharing {
public:
    template <class T>
    explicit Sharing(const DistributedMatrix<T>& A)
        : comm_(A.comm()),
          device_(A.device()),
          plan_(A.halo()),
          owned_(A.columns().count()),
          from_owners_(comm_, device_, A.shared_halo()),
          to_owners_(comm_, device_,
                     std::make_shared<const HaloPlan>(plan_.sends, plan_.receives,
                                                      counting(device_, plan_.size()))) {}

    Array<Index> zeroed() const { return zeros<Index>(device_, owned_ + plan_.size()); }

    // For the halo, the owners' values plus where each owner's share of `shares` starts.
    Array<GlobalIndex> numbers_from_owners(std::span<const Index> values, const Partition& shares) {
        Array<GlobalIndex> numbers(device_, plan_.size());
        const Index* halo = exchange(from_owners_, values);
        for (const auto& [rank, offset, count] : plan_.receives)
            copy(device_,
                 number_globally(device_, std::span(halo + offset, count),
                                 {shares.starts()[rank], nullptr, INT32_MAX}),
                 std::span<GlobalIndex>(numbers).subspan(offset));
        return numbers;
    }
    void update_halo(std::span<Index> values) {
        copy(device_, std::span(exchange(from_owners_, values), plan_.size()), values.subspan(owned_));
    }
    void add_halo_to_owners(std::span<Index> values) {
        add_at(device_, plan_.send_positions,
               {exchange(to_owners_, values.subspan(owned_)), plan_.send_positions.size()}, values);
    }

private:
    const Index* exchange(HaloExchange<Index>& way, std::span<const Index> values) const {
        comm_.agree();
        way.start(values);
        return way.finish();
    }

    const Communicator& comm_;
    const Device& device_;
    const HaloPlan& plan_;
    std::size_t owned_;
    HaloExchange<Index> from_owners_, to_owners_;
};

// PMIS: in each round, the undecided points that beat all their undecided neighbours become coarse.
template <class T>
Array<Index> split_points(const DistributedMatrix<T>& S, Sharing& sharing) {
    const Device& device = S.device();
    const Pattern strong{S.local().rows, S.local().row_start, S.local().column};
    Array<Index> states = sharing.zeroed(), beaten = sharing.zeroed();
    count_dependants(device, strong, states);
    sharing.add_halo_to_owners(states);
    set_priorities(device, strong, S.rows().first(), states);
    for (bool undecided = true; undecided; set_zero(device, beaten)) {
        sharing.update_halo(states);
        mark_beaten(device, strong, states, beaten);
        sharing.add_halo_to_owners(beaten);
        make_unbeaten_coarse(device, strong.rows, beaten, states);
        sharing.update_halo(states);
        undecided = S.comm().any(make_dependants_fine(device, strong, states) > 0);
    }
    sharing.update_halo(states);
    return states;
}

// Neighbouring ranks hand their rows to the first among them.
Partition on_enough_ranks(const Partition& spread, int rank, GlobalIndex unknowns) {
    const auto ranks = std::ssize(spread.starts()) - 1;
    const GlobalIndex group =
        divide_up<GlobalIndex>(ranks, std::clamp<GlobalIndex>(unknowns / least_rows_per_rank, 1, ranks));
    std::vector<GlobalIndex> starts(ranks + 1);
    for (GlobalIndex r = 0; r <= ranks; ++r)
        starts[r] = spread.starts()[std::min<GlobalIndex>(divide_up(r, group) * group, ranks)];
    return {std::move(starts), rank};
}

Partition rescaled(const Partition& partition, int rank, int times, int over) {
    std::vector<GlobalIndex> starts(partition.starts().begin(), partition.starts().end());
    for (GlobalIndex& start : starts) start = start * times / over;
    return {std::move(starts), rank};
}

template <class T>
DistributedMatrix<T> scalar_prolongation(const DistributedMatrix<T>& A, int node_size, StrengthRule rule) {
    const Communicator& comm = A.comm();
    const Device& device = A.device();
    Strength<T> strength = find_strength(device, A.local(), rule);
    const DistributedMatrix<T> S = A.with_same_halo(std::move(strength.couplings));
    Sharing sharing(S);
    const Array<Index> states = split_points(S, sharing);

    const Array<Index> before = count_coarse_points(device, A.rows().count(), states);
    const Partition spread = Partition::of_counts(comm, value_at(device, before.end() - 1));
    const Array<GlobalIndex> of_halo = sharing.numbers_from_owners(before, spread);
    const DistributedMatrix<T> direct =
        S.sibling(A.rows(), on_enough_ranks(spread, comm.rank(), spread.total() * node_size),
                  direct_couplings(device, S.local(), states,
                                   {before.data(), of_halo.data(), spread.first(), A.rows().count()}));

    // On a level whose rows are long already, small weights cost more in fill than they save in iterations.
    const auto least_share = static_cast<T>(A.total_entries() > 17 * A.rows().total() ? 0.3 : 0.1);
    const StackedRows<T> coarse_rows(direct, S.halo()), strong_rows(S, S.halo());
    return coarse_rows.distribute(
        A.rows(), interpolate<T>(device, {S.local(), strength.diagonal.data(), states.data(),
                                          coarse_rows.view(), strong_rows.view(), strong_rows.before(),
                                          coarse_rows.columns(), most_weights, least_share}));
}

}  // namespace

template <class T>
DistributedMatrix<T> prolongation(const DistributedMatrix<T>& A, int node_size, StrengthRule rule) {
    if (node_size == 1) return scalar_prolongation(A, 1, rule);
    const int rank = A.comm().rank();
    const Partition nodes = rescaled(A.rows(), rank, 1, node_size);
    const DistributedMatrix<T> P = scalar_prolongation(
        A.sibling(nodes, nodes, sum_blocks(A.device(), A.local(), A.column_numbers(), node_size)), node_size,
        rule);
    return A.sibling(A.rows(), rescaled(P.columns(), rank, node_size, 1),
                     expand_to_unknowns(A.device(), P.local(), P.column_numbers(), node_size));
}

template <class T>
DistributedMatrix<T> prolongation_for_uneven(DistributedMatrix<T>& A, StrengthRule rule) {
    const Device& device = A.device();
    const Index rows = A.rows().count();
    Array<T> damping(device, rows), v = zeros<T>(device, rows), next(device, rows);
    invert_diagonal_blocks<T>(device, A.local(), {A.rows().first(), rows, 1}, Damping::l1, damping);
    raise_to<T>(device, 1, v);
    A.comm().agree();
    for (int sweep = 0; sweep < smoothing_sweeps; ++sweep) {
        A.multiply({v.data(), next.data(), -1, nullptr, damping.data()});
        std::swap(v, next);
    }
    // It dies away where the diagonal dominates. If it changes sign, the matrix is indefinite, and v means
    // nothing.
    const auto negative = A.comm().template sum<GlobalIndex>(raise_to<T>(device, static_cast<T>(1e-2), v));
    if (10 * negative > A.rows().total()) return scalar_prolongation(A, 1, rule);
    const DistributedMatrix<T> P = scalar_prolongation(
        A.with_values(weighed_values<T>(device, A.local(), nullptr, A.with_halo(v))), 1, rule);
    return P.with_values(weighed_values<T>(device, P.local(), v.data(), {}));
}

template DistributedMatrix<float> prolongation_for_uneven(DistributedMatrix<float>&, StrengthRule);
template DistributedMatrix<double> prolongation_for_uneven(DistributedMatrix<double>&, StrengthRule);
template DistributedMatrix<float> prolongation(const DistributedMatrix<float>&, int, StrengthRule);
template DistributedMatrix<double> prolongation(const DistributedMatrix<double>&, int, StrengthRule);

}  // namespace krylith
