// Thermal ignition: -laplace(u) = lambda exp(u) on the unit square, with u = 0 on the walls, on biquadratic
// elements. Each rank holds a strip of the square.
//
// The steady states form a curve that turns back at the largest lambda, where the Jacobian is singular. So
// lambda is one more unknown, and one more equation says where on the curve to land. That bordered matrix
// stays regular. Arc length is measured in the plane of lambda and the centre's temperature.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <utility>
#include <vector>

#include <krylith/krylith.hpp>

namespace {

constexpr int n = 50, side = 2 * n + 1;  // elements and nodes along a wall
constexpr double arc_step = 0.15;        // under the radius of the bend
constexpr int centre_node = n * side + n;
constexpr int lambda_row = 2 * n * side;  // after the nodes; the top wall's are left out

// The nine shape functions at the nine Gauss points.
struct Element {
    double phi[9][9]{}, weight[9]{}, stiffness[9][9]{};

    Element() {
        const double h = 1.0 / n, point[] = {-std::sqrt(0.6), 0, std::sqrt(0.6)}, w[] = {5, 8, 5};
        const auto line = [](double t) { return std::array{t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2}; };
        const auto slope = [&](double t) { return std::array{(2 * t - 1) / h, -4 * t / h, (2 * t + 1) / h}; };
        for (int q = 0; q < 9; ++q) {
            const double x = point[q % 3], y = point[q / 3];
            weight[q] = w[q % 3] * w[q / 3] * h * h / (18 * 18);
            double d_dx[9], d_dy[9];
            for (int a = 0; a < 9; ++a) {
                phi[q][a] = line(x)[a % 3] * line(y)[a / 3];
                d_dx[a] = slope(x)[a % 3] * line(y)[a / 3];
                d_dy[a] = line(x)[a % 3] * slope(y)[a / 3];
            }
            for (int a = 0; a < 9; ++a)
                for (int b = 0; b < 9; ++b)
                    stiffness[a][b] += weight[q] * (d_dx[a] * d_dx[b] + d_dy[a] * d_dy[b]);
        }
    }
};

// A point or a direction in the plane where the curve is drawn.
struct Point {
    double centre = 0, lambda = 0;

    double dot(Point other) const { return centre * other.centre + lambda * other.lambda; }
};

class Bratu {
public:
    Bratu(int rank, int ranks)
        : below_(rank > 0 ? rank - 1 : MPI_PROC_NULL),
          above_(rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL),
          first_(n * rank / ranks * 2 * side),
          end_(n * (rank + 1) / ranks * 2 * side),
          u_(end_ - first_ + 2 * halo),
          residual_(end_ - first_ + (has_lambda() ? 1 : 0)),
          step_(residual_.size()) {
        if (ranks > n) throw std::runtime_error("there are more ranks than rows of elements");
        assemble({0, 1}, 0);
        solver_.set_matrix(krylith::Matrix::triplets(std::ssize(residual_), row_, column_, value_,
                                                     {.comm = MPI_COMM_WORLD}));
    }

    Point at() const { return at_; }

    // Newton's method, to the steady state with direction . at() = target.
    void land(Point direction, double target) {
        for (int iteration = 0; iteration < 20; ++iteration) {
            assemble(direction, target);
            solver_.update_values(value_);
            const Point change = solve();
            at_ = {at_.centre - change.centre, at_.lambda - change.lambda};
            double largest = 0;
            for (int node = first_; node < end_; ++node) u(node) -= step_[node - first_];
            for (const double step : step_) largest = std::max(largest, std::abs(step));
            exchange_halos();
            MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
            if (largest < 1e-6) return;
        }
        throw std::runtime_error("Newton's method did not converge");
    }

    // The curve's unit tangent, on the side of the direction last landed along.
    Point tangent() {
        std::ranges::fill(residual_, 0);
        if (has_lambda()) residual_.back() = 1;
        const Point along = solve();
        const double length = std::sqrt(along.dot(along));
        return {along.centre / length, along.lambda / length};
    }

    // One step of pseudo-arc-length continuation. Returns the new tangent.
    Point advance(Point direction, double length) {
        land(direction, direction.dot(at_) + length);
        return tangent();
    }

private:
    static constexpr int halo = 2 * side;  // a row of elements

    static bool on_wall(int node) { return node < side || node >= lambda_row || (node + 1) % side <= 1; }
    bool owns(int node) const { return node >= first_ && node < end_; }
    bool has_lambda() const { return end_ == lambda_row; }
    double& u(int node) { return u_[node - first_ + halo]; }

    void add(int row, int column, double value) {
        row_.push_back(row);
        column_.push_back(column);
        value_.push_back(value);
    }

    // This rank's rows. Each element's entries are listed as they come: the solver sums the repeats.
    void assemble(Point direction, double target) {
        row_.clear();
        column_.clear();
        value_.clear();
        std::ranges::fill(residual_, 0);
        for (int line = std::max(first_ - halo, 0); line < end_; line += 2 * side)
            for (int x = 0; x < n; ++x) add_element(line + 2 * x);
        for (int node = first_; node < end_; ++node) {
            if (!on_wall(node)) continue;
            residual_[node - first_] = u(node);
            add(node, node, 1);
        }
        if (has_lambda()) {
            residual_.back() = direction.dot(at_) - target;
            add(lambda_row, centre_node, direction.centre);
            add(lambda_row, lambda_row, direction.lambda);
        }
    }

    void add_element(int corner) {
        int node[9];
        for (int a = 0; a < 9; ++a) node[a] = corner + a / 3 * side + a % 3;
        double heat[9];
        for (int q = 0; q < 9; ++q) {
            double temperature = 0;
            for (int a = 0; a < 9; ++a) temperature += element_.phi[q][a] * u(node[a]);
            heat[q] = element_.weight[q] * std::exp(temperature);
        }
        for (int a = 0; a < 9; ++a) {
            if (!owns(node[a]) || on_wall(node[a])) continue;
            double source = 0, conduction = 0;
            for (int b = 0; b < 9; ++b) {
                double gain = 0;
                for (int q = 0; q < 9; ++q) gain += heat[q] * element_.phi[q][a] * element_.phi[q][b];
                source += gain;  // The shape functions sum to 1.
                conduction += element_.stiffness[a][b] * u(node[b]);
                if (!on_wall(node[b])) add(node[a], node[b], element_.stiffness[a][b] - at_.lambda * gain);
            }
            residual_[node[a] - first_] += conduction - at_.lambda * source;
            add(node[a], lambda_row, -source);
        }
    }

    // Solves for step_, and tells every rank its part in the plane.
    Point solve() {
        std::ranges::fill(step_, 0);
        const krylith::Result result = solver_.solve(residual_, step_);
        if (!result.converged()) throw std::runtime_error(result.explanation);
        double part[] = {owns(centre_node) ? step_[centre_node - first_] : 0,
                         has_lambda() ? step_.back() : 0};
        MPI_Allreduce(MPI_IN_PLACE, part, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        return {part[0], part[1]};
    }

    void exchange_halos() {
        MPI_Sendrecv(&u(end_ - halo), halo, MPI_DOUBLE, above_, 0, &u(first_ - halo), halo, MPI_DOUBLE,
                     below_, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&u(first_), halo, MPI_DOUBLE, below_, 0, &u(end_), halo, MPI_DOUBLE, above_, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }

    int below_, above_;  // the neighbouring ranks
    int first_, end_;    // this rank's nodes
    Element element_;
    Point at_;
    std::vector<double> u_, residual_, step_, value_;
    std::vector<int> row_, column_;
    krylith::Solver solver_{{.rtol = 1e-6, .estimate_error = false}};
};

void trace_curve(int rank, int ranks) {
    Bratu bratu(rank, ranks);
    const Point fixed_lambda{0, 1};
    for (const double lambda : {1, 2, 6}) {
        bratu.land(fixed_lambda, lambda);
        if (rank == 0) std::printf("u(0.5, 0.5) at lambda %g: %.12f\n", lambda, bratu.at().centre);
    }

    double length = arc_step;
    Point before = bratu.tangent(), tangent = bratu.advance(before, length);
    while (tangent.lambda > 0) before = std::exchange(tangent, bratu.advance(tangent, length));

    // The turning point has been passed. The secant method finds where lambda stands still.
    while (std::abs(tangent.lambda) > 1e-5) {
        length *= tangent.lambda / (before.lambda - tangent.lambda);
        before = std::exchange(tangent, bratu.advance(tangent, length));
    }
    if (rank == 0) std::printf("lambda at the turning point: %.9f\n", bratu.at().lambda);

    while (bratu.at().lambda > 6.2) tangent = bratu.advance(tangent, arc_step);
    bratu.land(fixed_lambda, 6);
    if (rank == 0) std::printf("u(0.5, 0.5) at lambda 6, upper branch: %.12f\n", bratu.at().centre);
}

}  // namespace

int main(int argc, char** argv) {
    const krylith::Environment environment(argc, argv);
    int rank = 0, ranks = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    try {
        trace_curve(rank, ranks);
    } catch (const std::exception& error) {
        if (rank == 0) std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
