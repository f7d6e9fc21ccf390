#include "solver/prepare/ordering.hpp"

#include <algorithm>
#include <memory>
#include <new>
#include <numeric>
#include <stdexcept>
#include <utility>

#include <amd.h>

#include "solver/prepare/graph.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

// Appends the component of `root` to `order` breadth first, each row's neighbours by rising degree.
// Returns a row of least degree among the furthest from the root.
Index append_component(const HostMatrix& graph, Index root, std::vector<bool>& placed,
                       std::vector<Index>& order) {
    const auto degree = [&](Index i) { return std::pair(graph.row_start[i + 1] - graph.row_start[i], i); };
    auto level_start = std::ssize(order), level_end = level_start + 1;
    order.push_back(root);
    placed[root] = true;
    for (auto next = level_start; next < std::ssize(order); ++next) {
        const auto known = std::ssize(order);
        if (next == level_end) level_start = std::exchange(level_end, known);
        for (Index k = graph.row_start[order[next]]; k < graph.row_start[order[next] + 1]; ++k) {
            if (placed[graph.column[k]]) continue;
            placed[graph.column[k]] = true;
            order.push_back(graph.column[k]);
        }
        std::ranges::sort(order.begin() + known, order.end(), {}, degree);
    }
    return *std::ranges::min_element(order.begin() + level_start, order.end(), {}, degree);
}

}  // namespace

std::vector<Index> minimum_degree_order(const HostMatrix& A) {
    std::vector<Index> order(A.rows());
    std::iota(order.begin(), order.end(), 0);
    if (A.entries() == 0) return order;  // AMD refuses null arrays.
    const auto found = std::make_shared<std::vector<Index>>(std::move(order));
    run_library_call(A.entries(), [found, rows = A.rows(), row_start = A.row_start, column = A.column] {
        const int status = amd_order(rows, row_start.data(), column.data(), found->data(), nullptr, nullptr);
        if (status == AMD_OUT_OF_MEMORY) throw std::bad_alloc();
        if (status == AMD_INVALID) throw std::logic_error("AMD was given a malformed matrix");
    });
    return std::move(*found);
}

std::vector<Index> narrow_band_order(const HostMatrix& A) {
    const HostMatrix graph = undirected_graph(A);
    std::vector<bool> placed(A.rows());
    std::vector<Index> order;
    order.reserve(A.rows());
    for (Index i = 0; i < A.rows(); ++i) {
        if (placed[i]) continue;
        // A trial finds the component's rim. Starting there and reversing keeps the direction of the input.
        const std::size_t first = order.size();
        const Index rim = append_component(graph, i, placed, order);
        for (; order.size() > first; order.pop_back()) placed[order.back()] = false;
        append_component(graph, rim, placed, order);
        std::ranges::reverse(std::span(order).subspan(first));
    }
    return order;
}

}  // namespace krylith
