#include "solver/matrix/graph_shape.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>
#include <vector>

#include "solver/matrix/sample.hpp"

namespace krylith {
namespace {

constexpr int sampled_balls = 7, most_ball_layers = 12, most_ball_nodes = 400, most_rows_of_node = 4;

// The nodes within some steps of a centre. A node is a block of rows.
class Ball {
public:
    Ball(GlobalIndex centre, int block_size) : block_size_(block_size), members_{centre}, rim_{centre} {}

    bool is_closed() const { return rim_.empty(); }
    bool may_grow() const { return !is_closed() && sizes_.back() < most_ball_nodes; }
    GlobalIndex rows() const { return std::ssize(members_) * block_size_; }
    // Whether most nodes had an entry for one that had led to them.
    bool points_back() const { return 2 * answered_ >= reached_; }

    void list_rim_rows(std::vector<GlobalIndex>& rows) const {
        for (const GlobalIndex node : rim_)
            for (int k = 0; k < sampled_rows(); ++k) rows.push_back(row_of(node, k));
    }

    // Rows over `longest` are a border, which an ordering puts last.
    void grow(const Sample& sample, double longest) {
        std::vector<GlobalIndex> next;
        for (const GlobalIndex node : rim_) {
            bool is_coupled = false, answers = false;
            for (int k = 0; k < sampled_rows(); ++k) {
                const std::span<const GlobalIndex> columns = sample[row_of(node, k)].column;
                if (static_cast<double>(columns.size()) > longest) {
                    has_border_ = true;
                    continue;
                }
                for (const GlobalIndex column : columns) {
                    const GlobalIndex other = column / block_size_;
                    is_coupled = is_coupled || other != node;
                    answers = answers || std::ranges::binary_search(inner_rim_, other);
                    if (members_.insert(other).second) next.push_back(other);
                }
            }
            reached_ += is_coupled && !inner_rim_.empty() ? 1 : 0;
            answered_ += answers ? 1 : 0;
        }
        std::sort(next.begin(), next.end());
        inner_rim_ = std::exchange(rim_, std::move(next));
        widest_ = std::max(widest_, static_cast<double>(rim_.size()));
        sizes_.push_back(static_cast<double>(members_.size()));
    }

    // As if the whole graph were like this. A mesh of m nodes in d dimensions is cut by some m^(1 - 1/d).
    GraphShape extrapolated(double nodes) const {
        const std::size_t radius = sizes_.size() - 1, half = radius / 2;
        const double dimensions =
            std::log(sizes_[radius] / sizes_[half]) /
            std::log((static_cast<double>(radius) + 0.5) / (static_cast<double>(half) + 0.5));
        const double power = is_closed() ? 0 : 1 - 1 / std::max(dimensions, 1.0);
        const double largest = is_closed() ? sizes_.back() : nodes;
        GraphShape shape{.independent_rows = is_closed() && !has_border_ ? rows() : 0};
        for (int level = 0; std::ldexp(largest, -level) >= 1; ++level) {
            // A cut through a ball is about a third of its rim. The constants are near a regular grid's.
            const double part = std::ldexp(largest, -level);
            const double cut =
                block_size_ * std::clamp(widest_ / 3 * std::pow(part / sizes_.back(), power), 1.0, part);
            shape.factor_entries += nodes / part * 4 * cut * cut;
            shape.factor_flops += nodes / part * 6 * cut * cut * cut;
        }
        return shape;
    }

private:
    int sampled_rows() const { return std::min(block_size_, most_rows_of_node); }
    GlobalIndex row_of(GlobalIndex node, int k) const {
        return node * block_size_ + k * (block_size_ - 1) / std::max(1, sampled_rows() - 1);
    }

    int block_size_;
    std::unordered_set<GlobalIndex> members_;
    std::vector<GlobalIndex> rim_, inner_rim_;  // the last two layers, each sorted
    std::vector<double> sizes_{1};              // for each radius
    double widest_ = 1;                         // of the layers
    int reached_ = 0, answered_ = 0;
    bool has_border_ = false;
};

std::optional<GraphShape> typical_shape(const std::vector<Ball>& balls, double nodes) {
    if (2 * std::ranges::count_if(balls, &Ball::points_back) <= std::ssize(balls)) return {};
    std::vector<GraphShape> shapes;
    shapes.reserve(balls.size());
    for (const Ball& ball : balls) shapes.push_back(ball.extrapolated(nodes));
    const auto [least, most] = std::ranges::minmax(shapes, {}, &GraphShape::independent_rows);
    // Above the median, since a ball that meets a wall grows too slowly.
    std::ranges::sort(shapes, {}, &GraphShape::factor_flops);
    GraphShape typical = shapes[2 * shapes.size() / 3];
    typical.independent_rows = least.independent_rows > 0 ? most.independent_rows : 0;
    return typical;
}

}  // namespace

std::optional<GraphShape> sample_graph_shape(const DistributedMatrix<double>& A, int block_size) {
    const Communicator& comm = A.comm();
    const GlobalIndex nodes = A.rows().total() / block_size;
    if (nodes == 0) return {};
    const double longest =
        100 + 20 * static_cast<double>(A.total_entries()) / static_cast<double>(A.rows().total());
    std::vector<Ball> balls;
    if (comm.is_root())
        for (const GlobalIndex centre : scattered_numbers(nodes, sampled_balls))
            balls.emplace_back(centre, block_size);

    for (int layer = 0; layer < most_ball_layers; ++layer) {
        std::vector<GlobalIndex> rows;
        for (const Ball& ball : balls)
            if (ball.may_grow()) ball.list_rim_rows(rows);
        if (!comm.any(!rows.empty())) break;
        const Sample sample(A, std::move(rows));
        for (Ball& ball : balls)
            if (ball.may_grow()) ball.grow(sample, longest);
    }
    std::optional<GraphShape> shape = typical_shape(balls, static_cast<double>(nodes));
    comm.broadcast(shape);
    return shape;
}

}  // namespace krylith
