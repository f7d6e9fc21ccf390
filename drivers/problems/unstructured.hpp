#pragma once

#include <array>
#include <cmath>

#include "kernels/portable/hash.hpp"

namespace krylith {

// -laplace(u) = 1 on the unit square by linear elements, with the zero walls eliminated. The n^2 inner
// nodes are a grid's, moved at random, and each cell is cut along a random diagonal. So a node has 4 to 8
// neighbours, and obtuse triangles put positive entries off the diagonal.
class Unstructured {
public:
    static constexpr int block_size = 1;
    static double rows(double n) { return n * n; }
    static double entries(double n) { return n * n + 4 * n * (n - 1) + 2 * (n - 1) * (n - 1); }

    explicit Unstructured(GlobalIndex n) : n_(n), h_(1 / static_cast<double>(n + 1)) {}

    Index row_length(GlobalIndex row) const {
        Index length = 0;
        for_each_column(node_of(row), [&](int, int) { ++length; });
        return length;
    }

    template <class Add>
    void make_block(GlobalIndex row, Add add, double* b) const {
        const Node node = node_of(row);
        Stencil stencil{};
        double area = 0;
        for (const GlobalIndex y : {node.y - 1, node.y})
            for (const GlobalIndex x : {node.x - 1, node.x})
                for (const Triangle& triangle : triangles_of({x, y}))
                    for (int corner = 0; corner < 3; ++corner)
                        if (triangle[corner] == node) area += add_element(triangle, corner, stencil);
        for_each_column(node, [&](int dx, int dy) { add(row + dy * n_ + dx, stencil[1 + dy][1 + dx]); });
        *b = h_ * h_ * area / 3;
    }

private:
    // From 0 to n + 1, walls included. A cell goes by its lower left node.
    struct Node {
        GlobalIndex x, y;
        bool operator==(const Node&) const = default;
    };
    using Triangle = std::array<Node, 3>;
    using Stencil = std::array<std::array<double, 3>, 3>;
    using Vector = std::array<double, 2>;

    Node node_of(GlobalIndex row) const { return {row % n_ + 1, row / n_ + 1}; }
    bool is_inner(GlobalIndex i) const { return i >= 1 && i <= n_; }
    double draw(std::uint64_t seed, Node node) const {
        return random_number(seed, node.y * (n_ + 2) + node.x);
    }
    bool is_cut_rising(Node cell) const { return draw(0, cell) > 0; }

    // Under a quarter of a cell, so that no triangle can turn over. Wall nodes stay on their walls.
    Vector shift(Node node) const {
        return {is_inner(node.x) ? 0.2 * draw(1, node) : 0, is_inner(node.y) ? 0.2 * draw(2, node) : 0};
    }

    std::array<Triangle, 2> triangles_of(Node cell) const {
        const Node right{cell.x + 1, cell.y}, above{cell.x, cell.y + 1}, across{cell.x + 1, cell.y + 1};
        if (is_cut_rising(cell)) return {Triangle{cell, right, across}, Triangle{cell, across, above}};
        return {Triangle{cell, right, above}, Triangle{right, across, above}};
    }

    template <class Visit>
    void for_each_column(Node node, Visit visit) const {
        for (const int dy : {-1, 0, 1})
            for (const int dx : {-1, 0, 1}) {
                if (!is_inner(node.x + dx) || !is_inner(node.y + dy)) continue;
                const Node cell{dx < 0 ? node.x - 1 : node.x, dy < 0 ? node.y - 1 : node.y};
                if (dx == 0 || dy == 0 || is_cut_rising(cell) == (dx == dy)) visit(dx, dy);
            }
    }

    // Adds one corner's row of the element's matrix, and returns its area in cells. Every corner
    // computes the same sides in the same order, which makes the matrix symmetric to the bit.
    double add_element(const Triangle& triangle, int corner, Stencil& stencil) const {
        const std::array shifts{shift(triangle[0]), shift(triangle[1]), shift(triangle[2])};
        std::array<Vector, 3> side{};  // opposite each corner
        for (int k = 0; k < 3; ++k) {
            const int from = (k + 1) % 3, to = (k + 2) % 3;
            side[k] = {
                static_cast<double>(triangle[to].x - triangle[from].x) + (shifts[to][0] - shifts[from][0]),
                static_cast<double>(triangle[to].y - triangle[from].y) + (shifts[to][1] - shifts[from][1])};
        }
        const double area = std::abs(side[0][0] * side[1][1] - side[0][1] * side[1][0]) / 2;
        for (int k = 0; k < 3; ++k)
            stencil[1 + triangle[k].y - triangle[corner].y][1 + triangle[k].x - triangle[corner].x] +=
                (side[k][0] * side[corner][0] + side[k][1] * side[corner][1]) / (4 * area);
        return area;
    }

    GlobalIndex n_;
    double h_;
};

}  // namespace krylith
