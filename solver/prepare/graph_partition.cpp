#include "solver/prepare/graph_partition.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <new>
#include <numeric>
#include <span>
#include <stdexcept>

#include <metis.h>

#include "solver/prepare/graph.hpp"

namespace krylith {
namespace {

// METIS prints a complaint if a bisection leaves one side empty, which many light vertices rule out.
constexpr int fewest_blocks_per_part = 8;
constexpr int lightest_share = fewest_blocks_per_part / 2;  // a block weighs at most 1/this of a part
// METIS adds weights in integers that may have 32 bits.
constexpr double most_total_weight = 1 << 29;
constexpr double strongest_edge = 1000;  // as a multiple of the weakest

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

double total(const std::vector<idx_t>& weights) {
    return std::accumulate(weights.begin(), weights.end(), 0.0);
}

std::vector<idx_t> block_weights(const HostMatrix& A, int block_size) {
    std::vector<idx_t> weights(divide_up(A.rows(), block_size));
    for (Index i = 0; i < A.rows(); ++i) weights[i / block_size] += A.row_start[i + 1] - A.row_start[i];
    const auto unit = static_cast<idx_t>(1 + A.entries() / most_total_weight);
    for (idx_t& weight : weights) weight = std::max<idx_t>(weight / unit, 1);
    return weights;
}

void lighten_heavy_blocks(std::vector<idx_t>& weights, int parts) {
    while (true) {
        const auto most = static_cast<idx_t>(std::ceil(total(weights) / parts / lightest_share));
        if (std::ranges::max(weights) <= most) return;
        for (idx_t& weight : weights) weight = std::min(weight, most);
    }
}

std::vector<idx_t> edge_weights(const std::vector<double>& strengths) {
    const double sum = std::accumulate(strengths.begin(), strengths.end(), 0.0);
    const double unit = std::max(std::ranges::max(strengths) / strongest_edge, sum / most_total_weight);
    std::vector<idx_t> weights(strengths.size(), 1);
    if (unit > 0)
        for (std::size_t k = 0; k < weights.size(); ++k)
            weights[k] += static_cast<idx_t>(strengths[k] / unit);
    return weights;
}

std::vector<idx_t> split_in_order(const std::vector<idx_t>& weights, int parts) {
    const double share = total(weights) / parts;
    std::vector<idx_t> part;
    part.reserve(weights.size());
    double before = 0;
    for (const idx_t weight : weights) {
        part.push_back(static_cast<idx_t>((before + 0.5 * weight) / share));
        before += weight;
    }
    return part;
}

std::vector<idx_t> split_with_metis(HostMatrix graph, std::vector<idx_t> weights, idx_t parts) {
    lighten_heavy_blocks(weights, parts);
    idx_t vertices = graph.rows(), constraints = 1, cut = 0;
    std::vector<idx_t> start(graph.row_start.begin(), graph.row_start.end());
    std::vector<idx_t> neighbour(graph.column.begin(), graph.column.end());
    std::vector<idx_t> strength = edge_weights(graph.value), part(vertices);
    graph = {};
    std::array<idx_t, METIS_NOPTIONS> options{};
    METIS_SetDefaultOptions(options.data());
    options[METIS_OPTION_SEED] = 1;
    const int status =
        METIS_PartGraphKway(&vertices, &constraints, start.data(), neighbour.data(), weights.data(), nullptr,
                            strength.data(), &parts, nullptr, nullptr, options.data(), &cut, part.data());
    if (status == METIS_ERROR_MEMORY) throw std::bad_alloc();
    if (status != METIS_OK) throw std::logic_error("METIS was given a malformed graph");
    return part;
}

}  // namespace

std::vector<int> partition_graph(const HostMatrix& A, int parts, int block_size) {
    std::vector<int> part_of_row(A.rows());
    if (parts == 1) return part_of_row;
    std::vector<idx_t> weights = block_weights(A, block_size);
    HostMatrix graph = undirected_graph(block_couplings(A, block_size));
    const std::vector<idx_t> part = graph.entries() == 0 || graph.rows() / fewest_blocks_per_part < parts
                                        ? split_in_order(weights, parts)
                                        : split_with_metis(std::move(graph), std::move(weights), parts);
    for (Index i = 0; i < A.rows(); ++i) part_of_row[i] = static_cast<int>(part[i / block_size]);
    return part_of_row;
}

}  // namespace krylith
