#include "solver/prepare/graph_partition.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "solver/prepare/bisection.hpp"
#include "solver/prepare/cut_refinement.hpp"
#include "solver/prepare/graph.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

using Weights = std::vector<std::int32_t>;

constexpr double most_imbalance = 1.03;  // the heaviest part over the mean
// With fewer, there is little to choose, and a bisection may leave a part empty.
constexpr int fewest_blocks_per_part = 8;
constexpr int lightest_share = fewest_blocks_per_part / 2;  // a block weighs at most 1/this of a part
constexpr double most_total_weight = 1 << 29;               // since a WeightedGraph adds weights in 32 bits
constexpr double strongest_edge = 1000;                     // as a multiple of the weakest

// An entry for each pair of coupled blocks: the sum of |a_ij|, each relative to the largest of its row.
HostMatrix block_couplings(const HostMatrix& A, int block_size) {
    const Index blocks = divide_up(A.rows(), block_size);
    HostMatrix couplings;
    couplings.column.reserve(A.entries() / block_size);
    couplings.value.reserve(A.entries() / block_size);
    std::vector<double> sum(blocks);
    std::vector<Index> last_seen_from(blocks, -1);
    for (Index block = 0; block < blocks; ++block) {
        for (Index i = block * block_size; i < A.rows() && i / block_size == block; ++i) {
            interruption_point(A.row_start[i + 1] - A.row_start[i]);
            double largest = 0;
            for (Index k = A.row_start[i]; k < A.row_start[i + 1]; ++k)
                largest = std::max(largest, std::abs(A.value[k]));
            for (Index k = A.row_start[i]; k < A.row_start[i + 1]; ++k) {
                const Index other = A.column[k] / block_size;
                if (other == block) continue;
                if (last_seen_from[other] != block) {
                    last_seen_from[other] = block;
                    sum[other] = 0;
                    couplings.column.push_back(other);
                }
                if (largest > 0) sum[other] += std::abs(A.value[k]) / largest;
            }
        }
        const auto row = std::span(couplings.column).subspan(couplings.entries());
        std::ranges::sort(row);
        for (const Index other : row) couplings.value.push_back(sum[other]);
        couplings.row_start.push_back(static_cast<Index>(couplings.column.size()));
    }
    return couplings;
}

double total(const Weights& weights) { return std::accumulate(weights.begin(), weights.end(), 0.0); }

Weights block_weights(const HostMatrix& A, int block_size) {
    Weights weights(divide_up(A.rows(), block_size));
    for (Index i = 0; i < A.rows(); ++i) weights[i / block_size] += A.row_start[i + 1] - A.row_start[i];
    const auto unit = static_cast<std::int32_t>(1 + A.entries() / most_total_weight);
    for (std::int32_t& weight : weights) weight = std::max(weight / unit, 1);
    return weights;
}

void lighten_heavy_blocks(Weights& weights, int parts) {
    while (true) {
        const auto most = static_cast<std::int32_t>(std::ceil(total(weights) / parts / lightest_share));
        if (std::ranges::max(weights) <= most) return;
        for (std::int32_t& weight : weights) weight = std::min(weight, most);
    }
}

WeightedGraph with_weights(HostMatrix couplings, Weights weights) {
    const std::vector<double>& strengths = couplings.value;
    const double sum = std::accumulate(strengths.begin(), strengths.end(), 0.0);
    const double unit = std::max(std::ranges::max(strengths) / strongest_edge, sum / most_total_weight);
    WeightedGraph graph{std::move(couplings.row_start), {}, std::move(weights)};
    graph.edges.reserve(strengths.size());
    for (std::size_t k = 0; k < strengths.size(); ++k)
        graph.edges.push_back(
            {couplings.column[k], 1 + static_cast<std::int32_t>(unit > 0 ? strengths[k] / unit : 0)});
    return graph;
}

std::vector<int> split_in_order(const Weights& weights, int parts) {
    const double share = total(weights) / parts;
    std::vector<int> part;
    part.reserve(weights.size());
    double before = 0;
    for (const std::int32_t weight : weights) {
        part.push_back(static_cast<int>((before + 0.5 * weight) / share));
        before += weight;
    }
    return part;
}

std::vector<int> split_recursively(const WeightedGraph& graph, int parts, double tolerance) {
    const int left_parts = parts / 2;
    const std::vector<int> side = bisect(graph, {static_cast<double>(left_parts) / parts, tolerance});
    std::vector<int> part(side.size());
    for (const int s : {0, 1}) {
        std::vector<Index> members;
        for (Index v = 0; v < graph.vertices(); ++v)
            if (side[v] == s) members.push_back(v);
        const int count = s == 0 ? left_parts : parts - left_parts;
        const std::vector<int> within = count == 1
                                            ? std::vector<int>(members.size())
                                            : split_recursively(subgraph(graph, members), count, tolerance);
        for (std::size_t k = 0; k < members.size(); ++k) part[members[k]] = s * left_parts + within[k];
    }
    return part;
}

void refine_each_pair(const WeightedGraph& graph, int parts, std::vector<int>& part) {
    std::map<std::array<int, 2>, std::vector<Index>> boundaries;
    std::vector<Index> last_listed(parts, -1);
    for (Index v = 0; v < graph.vertices(); ++v)
        for (const auto& edge : graph.edges_of(v))
            if (const int other = part[edge.to]; other > part[v] && std::exchange(last_listed[other], v) != v)
                boundaries[{part[v], other}].push_back(v);
    const double mean = static_cast<double>(graph.total_weight()) / parts;
    CutRefinement refinement(graph, part, parts);
    for (const auto& [pair, boundary] : boundaries) {
        // Neither may become too heavy, nor leave the other too light.
        const auto both = static_cast<double>(refinement.weight_of(pair[0]) + refinement.weight_of(pair[1]));
        const std::int64_t limit =
            std::llround(std::min(mean * most_imbalance, both - mean / most_imbalance));
        refinement.refine(pair, {limit, limit}, boundary);
    }
}

// Each bisection coarsens its own graph. Coarsening a large one beforehand does most of that once for all.
std::vector<int> split(const WeightedGraph& graph, int parts, Index few_enough) {
    const std::optional<CoarseGraph> coarse = coarsen(graph, few_enough, 0);
    // The imbalances of the bisections that lead to a part multiply.
    const double tolerance = std::pow(most_imbalance, 1 / std::ceil(std::log2(parts))) - 1;
    std::vector<int> part = coarse ? coarse->project(split(coarse->graph, parts, few_enough))
                                   : split_recursively(graph, parts, tolerance);
    refine_each_pair(graph, parts, part);
    return part;
}

std::vector<int> split_by_bisection(HostMatrix couplings, Weights weights, int parts) {
    lighten_heavy_blocks(weights, parts);
    WeightedGraph graph = with_weights(std::move(couplings), std::move(weights));
    const std::vector<Index> order = breadth_first_order(graph);
    graph = subgraph(graph, order);
    const Index few_enough = std::max<Index>(20'000, 200 * parts);
    const std::vector<int> in_order = split(graph, parts, few_enough);
    std::vector<int> part(order.size());
    for (std::size_t k = 0; k < order.size(); ++k) part[order[k]] = in_order[k];
    return part;
}

}  // namespace

std::vector<int> partition_graph(const HostMatrix& A, int parts, int block_size) {
    std::vector<int> part_of_row(A.rows());
    if (parts == 1) return part_of_row;
    Weights weights = block_weights(A, block_size);
    HostMatrix graph = undirected_graph(block_couplings(A, block_size));
    const std::vector<int> part = graph.entries() == 0 || graph.rows() / fewest_blocks_per_part < parts
                                      ? split_in_order(weights, parts)
                                      : split_by_bisection(std::move(graph), std::move(weights), parts);
    for (Index i = 0; i < A.rows(); ++i) part_of_row[i] = part[i / block_size];
    return part_of_row;
}

}  // namespace krylith
