#include "solver/precond/amg/discretisation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/matrix_product.hpp"
#include "kernels/portable/components.hpp"
#include "kernels/portable/dominance.hpp"
#include "kernels/portable/hash.hpp"
#include "kernels/portable/nodes.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/matrix/definiteness.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {
namespace {

// Thresholds on the share of a row's couplings that have the diagonal's sign, and so "agree". Transport has
// none, and linear and quadratic triangles stay under the first threshold.
constexpr double agreeing_of_high_order = 0.12, agreeing_of_stretched = 0.22;

using ByComponent = std::array<double, most_components>;
using EntryValues = std::vector<double>;  // one for each entry of a sample

// The mean of values near 1, added as whole numbers so that their order does not matter.
struct Mean {
    std::int64_t sum = 0, count = 0;

    void add(double value) {
        if (!std::isfinite(value)) return;
        sum += std::llround(std::clamp(value, -1e4, 1e4) * 0x1p20);
        ++count;
    }
    double value() const {
        return count > 0 ? 0x1p-20 * static_cast<double>(sum) / static_cast<double>(count) : 0;
    }
};

// `Means` is made of Mean alone.
template <class Means>
void add_other_ranks(const Communicator& comm, Means& means) {
    comm.sum_each(std::span(reinterpret_cast<std::int64_t*>(&means), sizeof means / sizeof(std::int64_t)));
}

// A row's entries over its diagonal one, summed for each component.
struct SampledRow {
    int own = 0;  // component
    ByComponent sum{}, size{};
};

// Some thousand rows, on the host. Those with no diagonal or no coupling say nothing, and are left out.
class RowSample {
public:
    explicit RowSample(DistributedMatrix<double>& A) : A_(A) {
        const Partition& share = A.rows();
        const GlobalIndex stride = std::max<GlobalIndex>(1, share.total() / 1024);
        std::vector<Index> picked;
        for (GlobalIndex k = share.first() / stride; k * stride < share.end(); ++k)
            if (const GlobalIndex row = k * stride + static_cast<GlobalIndex>(scramble(k) % stride);
                share.owns(row))
                picked.push_back(static_cast<Index>(row - share.first()));
        Csr<double> taken = take_rows<double>(A.device(), A.local(), {}, to_device(A.device(), picked));
        rows_ = to_host_matrix(A.device(), taken.view());
        columns_ = std::move(taken.column);
        for (Index k = 0; k < rows_.rows(); ++k) {
            Row row{rows_.row_start[k], rows_.row_start[k + 1], -1};
            bool is_coupled = false;
            for (Index p = row.begin; p < row.end; ++p) {
                if (rows_.value[p] == 0) continue;
                if (rows_.column[p] == picked[k])
                    row.diagonal = p;
                else
                    is_coupled = true;
            }
            if (is_coupled && row.diagonal >= 0 && row.end - row.begin <= longest_product_row)
                kept_.push_back(row);
        }
    }

    const Communicator& comm() const { return A_.comm(); }

    // x at each entry's column.
    EntryValues at_columns(std::span<const double> x) const {
        Array<double> values(A_.device(), columns_.size());
        comm().agree();
        gather<double>(A_.device(), columns_, A_.with_halo(x), values);
        return to_host(A_.device(), values);
    }

    // 0 where an entry's column has its row's place in a node, and else 1.
    EntryValues unlike_in_nodes(int size) const {
        EntryValues places(rows_.entries());
        const Index owned = A_.columns().count();
        std::ranges::transform(rows_.column, places.begin(),
                               [&](Index j) { return (j < owned ? j : A_.halo().wanted[j - owned]) % size; });
        for (const Row& row : kept_) {
            const double own = places[row.diagonal];
            for (Index p = row.begin; p < row.end; ++p) places[p] = places[p] == own ? 0 : 1;
        }
        return places;
    }

    // Empty components are all 0, and empty weights all 1.
    template <class Visit>
    void visit(const EntryValues& components, const EntryValues& weights, const Visit& visit_row) const {
        const auto component = [&](Index p) {
            return components.empty() ? 0 : static_cast<int>(components[p]);
        };
        const auto entry = [&](Index p) { return rows_.value[p] * (weights.empty() ? 1 : weights[p]); };
        for (const Row& row : kept_) {
            SampledRow sums{component(row.diagonal)};
            for (Index p = row.begin; p < row.end; ++p) {
                const double coupling = entry(p) / entry(row.diagonal);
                sums.sum[component(p)] += coupling;
                sums.size[component(p)] += std::abs(coupling);
            }
            visit_row(sums);
        }
    }

    // How many rows share their pattern, if that is the same number for most; else 1.
    int usual_twins(const EntryValues& hashes) const {
        std::array<Mean, most_components + 1> have{};
        for (const Row& row : kept_) {
            const auto twins =
                std::count(hashes.begin() + row.begin, hashes.begin() + row.end, hashes[row.diagonal]);
            for (int count = 2; count <= most_components; ++count) have[count].add(twins == count ? 1 : 0);
        }
        add_other_ranks(comm(), have);
        for (int count = 2; count <= most_components; ++count)
            if (have[count].value() > 0.5) return count;
        return 1;
    }

private:
    struct Row {
        Index begin, end, diagonal;
    };

    DistributedMatrix<double>& A_;
    HostMatrix rows_;
    Array<Index> columns_;
    std::vector<Row> kept_;
};

// How each component's rows meet the other components.
struct CrossCouplings {
    CrossCouplings(const RowSample& sample, const EntryValues& components, const EntryValues& weights = {}) {
        sample.visit(components, weights, [&](const SampledRow& row) {
            for (int c = 0; c < most_components; ++c) {
                if (c == row.own) continue;
                Pair& pair = pairs_[row.own][c];
                pair.meets.add(row.size[c] > 0 ? 1 : 0);
                if (row.size[c] == 0) continue;
                const double left_over = row.sum[c] / row.size[c];
                pair.cancels.add(std::abs(left_over) < 1e-5 ? 1 : 0);
                pair.remainder.add(std::abs(left_over));
                pair.bias.add(left_over);
                pair.log_size.add(std::log2(row.size[c] / row.size[row.own]));
            }
        });
        add_other_ranks(sample.comm(), pairs_);
    }

    // The derivatives of a constant vanish, except beside a wall. This is the share of rows in which they do,
    // or 0 if the components hardly meet, or meet so strongly that a smoother would have to take them
    // together.
    double cancelling(int count) const {
        return least_of(count, [](const Pair& pair) { return pair.cancels.value(); });
    }
    // Where the scales are only roughly known, the sums are small and of either sign.
    bool roughly_cancel(int count) const {
        return least_of(count, [](const Pair& pair) {
                   return std::min(0.4 - pair.remainder.value(), 0.1 - std::abs(pair.bias.value()));
               }) > 0;
    }

    // Base-2 logarithms of the components' scales under which each pair acts on each other equally strongly.
    ByComponent log_scales(int count) const {
        ByComponent scales{};
        for (int c = 0; c < count; ++c)
            for (int d = 0; d < count; ++d)
                scales[c] += (pairs_[c][d].log_size.value() - pairs_[d][c].log_size.value()) / (2 * count);
        return scales;
    }

private:
    struct Pair {
        Mean meets, cancels, remainder, bias, log_size;
    };

    template <class Measure>
    double least_of(int count, const Measure& measure) const {
        double least = 1;
        for (int c = 0; c < count; ++c)
            for (int d = 0; d < count; ++d) {
                if (c == d) continue;
                const Pair& pair = pairs_[c][d];
                if (pair.meets.value() < 0.75 || pair.log_size.value() + pairs_[d][c].log_size.value() > 1)
                    return 0;
                least = std::min(least, measure(pair));
            }
        return least;
    }

    std::array<std::array<Pair, most_components>, most_components> pairs_{};
};

// What couplings within a component are like.
struct OwnCouplings {
    OwnCouplings(const RowSample& sample, const EntryValues& components) {
        sample.visit(components, {}, [&](const SampledRow& row) {
            const double sum = row.sum[row.own], others = row.size[row.own] - 1;
            agreeing.add((sum - 1 + others) / (2 * others));
            surplus.add(sum > 0.05 ? 1 : 0);
            deficit.add(sum < -0.05 ? 1 : 0);
        });
        add_other_ranks(sample.comm(), *this);
    }

    Mean agreeing;          // the share that has the diagonal's sign
    Mean surplus, deficit;  // the shares of rows whose sums are far from zero
};

class Recognition {
public:
    explicit Recognition(const Problem<double>& problem) : A_(problem.A), device_(A_.device()), sample_(A_) {
        const int size = problem.block_size;
        OwnCouplings own(sample_, {});
        if (own.agreeing.value() > agreeing_of_high_order && size <= most_components)
            find_components(problem);
        if (found.has_components) {
            own = {sample_, sample_.at_columns(found.components)};
        } else if (!problem.is_matched && size > 1 && size <= largest_node &&
                   !A_.rows().splits_blocks_of(size)) {
            found.node_size = size;
            own = {sample_, sample_.unlike_in_nodes(size)};
        }
        found.has_agreeing_couplings = own.agreeing.value() > agreeing_of_high_order;
        found.needs_more_smoothing = found.has_agreeing_couplings && !found.has_components &&
                                     (own.agreeing.value() > agreeing_of_stretched ||
                                      !(problem.wants_symmetry() || seems_symmetric(A_)));
        // Row sums far from zero point to uneven scales only among unknowns of one kind. Otherwise they come
        // from reactions.
        const bool is_one_kind = found.has_components || (size == 1 && twins_ == 1);
        found.is_uneven = is_one_kind && std::min(own.surplus.value(), own.deficit.value()) > 0.15;
        if (found.is_uneven) {
            found.is_weighed = true;
            found.weights = inverse_roots();
        }
    }

    Discretisation found;

private:
    Array<double> inverse_roots() const {
        return inverse_powers(device_, diagonal_of(device_, A_.local()), 0.5);
    }

    // As they were before any partition, which would hide their order.
    Array<double> row_numbers(const Problem<double>& problem) const {
        if (problem.old_rows.empty())
            return sequence(device_, A_.rows().count(), static_cast<double>(A_.rows().first()), 1);
        return to_device(device_, std::vector<double>(problem.old_rows.begin(), problem.old_rows.end()));
    }

    void find_components(const Problem<double>& problem) {
        const GlobalIndex rows = A_.rows().total();
        const Array<double> numbers = row_numbers(problem);
        const EntryValues sampled = sample_.at_columns(numbers);
        EntryValues components(sampled.size());
        double best = 0.2;
        for (int count = most_components; count > 1 && !found.has_components; --count)
            for (const Numbering numbering : {Numbering{count, 1}, Numbering{count, rows / count}}) {
                if (rows % count != 0) continue;
                std::ranges::transform(sampled, components.begin(), [&](double number) {
                    return numbering.component_of(static_cast<GlobalIndex>(number));
                });
                const CrossCouplings cross(sample_, components);
                if (cross.cancelling(count) <= best) continue;
                best = cross.cancelling(count);
                adopt(numbered_components(device_, numbering, numbers), cross.log_scales(count));
            }
        if (best < 0.9) try_twins(numbers, best);
    }

    // Twins are rows with the same pattern, and so of one node. They reveal the components under any
    // numbering that keeps each node's components in order, even where a boundary condition has removed some.
    void try_twins(const Array<double>& numbers, double to_beat) {
        const Array<double> hashes = pattern_hashes(device_, A_.local(), A_.column_numbers());
        twins_ = sample_.usual_twins(sample_.at_columns(hashes));
        if (twins_ == 1) return;
        const Array<double> all_hashes = extended(A_, hashes), all_numbers = extended(A_, numbers),
                            diagonal = extended(A_, diagonal_of(device_, A_.local()));
        const Array<Possible> possible =
            possible_components(device_, A_.local(), all_hashes.data(), all_numbers.data(), twins_);
        Array<double> components = voted_components(device_, A_.local(), possible.data(), nullptr, nullptr);
        for (int round = 0; round < 4; ++round)
            components = voted_components(device_, A_.local(), possible.data(),
                                          extended(A_, components).data(), diagonal.data());
        const EntryValues at_columns = sample_.at_columns(components);
        const CrossCouplings cross(sample_, at_columns);
        if (cross.cancelling(twins_) > to_beat ||
            (!found.has_components &&
             CrossCouplings(sample_, at_columns, sample_.at_columns(inverse_roots())).roughly_cancel(twins_)))
            adopt(std::move(components), cross.log_scales(twins_));
    }

    void adopt(Array<double> components, ByComponent log_scales) {
        found.has_components = true;
        found.components = std::move(components);
        found.is_weighed = std::ranges::max(log_scales) - std::ranges::min(log_scales) > 0.5;
        if (!found.is_weighed) return;
        ByComponent scales{};
        std::ranges::transform(log_scales, scales.begin(), [](double power) { return std::exp2(power); });
        found.weights = by_component(device_, found.components, to_device(device_, scales));
    }

    DistributedMatrix<double>& A_;
    const Device& device_;
    RowSample sample_;
    int twins_ = 1;
};

}  // namespace

Discretisation recognise_discretisation(const Problem<double>& problem) {
    return std::move(Recognition(problem).found);
}

}  // namespace krylith
