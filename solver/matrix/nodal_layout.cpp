#include "solver/matrix/nodal_layout.hpp"

#include <algorithm>
#include <cmath>

#include "solver/matrix/sample.hpp"

namespace krylith {
namespace {

constexpr GlobalIndex sampled_nodes = 48;

void add_sampled_rows(const NodalLayout& layout, std::vector<GlobalIndex>& rows) {
    for (const GlobalIndex node : scattered_numbers(layout.nodes, sampled_nodes))
        for (int f = 0; f < layout.fields; ++f) rows.push_back(layout.row(node, f));
}

// The sampled nodes at which no unknown is held.
std::vector<GlobalIndex> free_nodes(const Sample& sample, const NodalLayout& layout) {
    std::vector<GlobalIndex> nodes = scattered_numbers(layout.nodes, sampled_nodes);
    for (int f = 0; f < layout.fields; ++f)
        std::erase_if(nodes, [&](GlobalIndex node) { return sample[layout.row(node, f)].is_trivial(); });
    return nodes;
}

std::size_t count_distinct(std::vector<GlobalIndex>& numbers) {
    std::sort(numbers.begin(), numbers.end());
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
    return numbers.size();
}

// The nodes that a node's rows reach, if one of them reaches them all, and else 0.
std::size_t nodes_reached(const Sample& sample, const NodalLayout& layout, GlobalIndex node) {
    std::vector<GlobalIndex> of_all, of_one;
    std::size_t widest = 0;
    for (int f = 0; f < layout.fields; ++f) {
        const Sample::Row row = sample[layout.row(node, f)];
        of_one.resize(row.column.size());
        std::ranges::transform(row.column, of_one.begin(), [&](GlobalIndex j) { return layout.node_of(j); });
        widest = std::max(widest, count_distinct(of_one));
        of_all.insert(of_all.end(), of_one.begin(), of_one.end());
    }
    return count_distinct(of_all) == widest ? widest : 0;
}

// Some field is coupled to all the others. The planes of a uniform grid look alike too, but meet only the
// next.
bool joins_its_fields(const Sample& sample, const NodalLayout& layout, GlobalIndex node) {
    std::array<unsigned, most_fields> joined{};
    for (int f = 0; f < layout.fields; ++f)
        for (const GlobalIndex j : sample[layout.row(node, f)].column) {
            const int g = layout.field_of(j);
            joined[f] |= 1U << f | 1U << g;
            joined[g] |= 1U << f | 1U << g;
        }
    return std::ranges::count(joined, (1U << layout.fields) - 1) > 0;
}

// How many nodes a node reaches on average. Infinite unless most fit the layout.
double stencil_under(const Sample& sample, const NodalLayout& layout) {
    const std::vector<GlobalIndex> nodes = free_nodes(sample, layout);
    std::size_t misfits = 0, total = 0;
    for (const GlobalIndex node : nodes) {
        const std::size_t reached =
            joins_its_fields(sample, layout, node) ? nodes_reached(sample, layout, node) : 0;
        total += reached;
        if (reached == 0 && 4 * ++misfits > nodes.size()) return INFINITY;
    }
    return nodes.size() < 4 ? INFINITY
                            : static_cast<double>(total) / static_cast<double>(nodes.size() - misfits);
}

// One row of a field's block.
struct BlockRow {
    double own = 0, sum = 0, size = 0;
    double strongest = 0;  // of the entries at other nodes
    GlobalIndex neighbour = 0;
};

BlockRow block_row(const Sample& sample, const NodalLayout& layout, GlobalIndex node, int f, int g) {
    const Sample::Row row = sample[layout.row(node, f)];
    BlockRow found{.neighbour = node};
    for (std::size_t p = 0; p < row.column.size(); ++p) {
        if (layout.field_of(row.column[p]) != g) continue;
        const double value = row.value[p];
        found.sum += value;
        found.size += std::abs(value);
        if (layout.node_of(row.column[p]) == node) {
            found.own = value;
        } else if (std::abs(value) > std::abs(found.strongest)) {
            found.strongest = value;
            found.neighbour = layout.node_of(row.column[p]);
        }
    }
    return found;
}

FieldBlock examine_block(const Sample& sample, const Sample& neighbours, const NodalLayout& layout,
                         std::span<const GlobalIndex> nodes, int f, int g) {
    std::size_t present = 0, reaching = 0, conserving = 0, diffusing = 0, elliptic = 0;
    double logarithms = 0;
    for (const GlobalIndex node : nodes) {
        const BlockRow row = block_row(sample, layout, node, f, g);
        if (row.size == 0) continue;
        ++present;
        logarithms += std::log(row.size);
        if (row.strongest == 0) continue;
        ++reaching;
        if (4 * std::abs(row.own) < row.size || row.own / row.strongest > 0) continue;
        const bool conserves = 2 * std::abs(row.sum) < std::abs(row.own);
        const bool diffuses =
            neighbours.at(layout.row(row.neighbour, f), layout.row(node, g)) / row.strongest > 0.1;
        conserving += conserves ? 1 : 0;
        diffusing += diffuses ? 1 : 0;
        elliptic += conserves && diffuses ? 1 : 0;
    }
    return {.size = present > 0 ? std::exp(logarithms / static_cast<double>(present)) : 0,
            .reaches = 2 * reaching > nodes.size(),
            .conserves = 2 * conserving > nodes.size(),
            .diffuses = 2 * diffusing > reaching,
            .is_elliptic = 3 * elliptic > nodes.size()};
}

}  // namespace

NodalLayout find_layout(const DistributedMatrix<double>& A, bool allows_rest) {
    const GlobalIndex total = A.rows().total();
    std::vector<NodalLayout> candidates;
    for (int fields = most_fields; fields > 1; --fields) {
        const GlobalIndex nodes = total / fields, rest = total % fields;
        if (rest == 0 || (allows_rest && fields <= 3)) candidates.push_back({fields, nodes, false});
        if (rest == 0) candidates.push_back({fields, nodes, true});
    }
    std::vector<GlobalIndex> rows;
    for (const NodalLayout& layout : candidates) add_sampled_rows(layout, rows);
    const Sample sample(A, rows);
    NodalLayout found{1, total};
    if (!A.comm().is_root()) candidates.clear();
    // By node is the surer sign: any two or three planes of a grid fit by field.
    std::ranges::stable_sort(candidates, {}, &NodalLayout::is_by_field);
    double least = INFINITY;
    for (const NodalLayout& layout : candidates) {
        const double stencil = stencil_under(sample, layout);
        if (stencil < (layout.is_by_field == found.is_by_field ? 1 : 0.8) * least)
            found = layout, least = stencil;
    }
    A.comm().broadcast(found);
    return found;
}

bool fits_layout(const DistributedMatrix<double>& A, const NodalLayout& layout) {
    std::vector<GlobalIndex> rows;
    add_sampled_rows(layout, rows);
    const Sample sample(A, rows);
    return A.comm().any(A.comm().is_root() && std::isfinite(stencil_under(sample, layout)));
}

FieldBlocks examine_blocks(const DistributedMatrix<double>& A, const NodalLayout& layout) {
    std::vector<GlobalIndex> rows;
    add_sampled_rows(layout, rows);
    const Sample sample(A, rows);
    const auto nodes = A.comm().is_root() ? free_nodes(sample, layout) : std::vector<GlobalIndex>();
    rows.clear();
    for (const GlobalIndex node : nodes)
        for (int f = 0; f < layout.fields; ++f)
            for (int g = 0; g < layout.fields; ++g)
                rows.push_back(layout.row(block_row(sample, layout, node, f, g).neighbour, f));
    const Sample neighbours(A, rows);
    FieldBlocks blocks;
    for (int f = 0; f < layout.fields; ++f)
        for (int g = 0; g < layout.fields; ++g)
            blocks[f][g] = examine_block(sample, neighbours, layout, nodes, f, g);
    A.comm().broadcast(blocks);
    return blocks;
}

}  // namespace krylith
