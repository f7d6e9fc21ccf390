#include "tests/solver/coupled_systems.hpp"

#include "tests/solver/grids.hpp"

namespace krylith::test {
namespace {

// A field's points, which are `wide` by `high`.
struct Points {
    int first, wide, high;

    // Negative outside.
    int operator()(int x, int y) const {
        return x < 0 || y < 0 || x >= wide || y >= high ? -1 : first + y * wide + x;
    }
    template <class Body>
    void for_each(const Body& body) const {
        for (int y = 0; y < high; ++y)
            for (int x = 0; x < wide; ++x) body((*this)(x, y), x, y);
    }
};

Points add_field(Coupled& system, int wide, int high, double unit = 1) {
    const Points points{system.A.rows(), wide, high};
    const int field = system.field.empty() ? 0 : system.field.back() + 1;
    system.A.resize(points.first + wide * high);
    system.field.resize(system.A.size(), field);
    system.solution.resize(system.A.size());
    points.for_each([&](int i, int x, int y) {
        system.solution[i] = unit * std::sin(1 + field + 3.0 * x / wide + 5.0 * y / high);
    });
    return points;
}

void add(Sparse& A, int row, int column, double value) {
    if (row >= 0 && column >= 0 && value != 0) A[row][column] += value;
}

constexpr std::array<std::array<int, 2>, 4> compass{{{1, 0}, {-1, 0}, {0, 1}, {0, -1}}};

void add_laplacian(Sparse& A, const Points& rows, const Points& columns, double conductance, Walls walls) {
    rows.for_each([&](int i, int x, int y) {
        for (const auto& [dx, dy] : compass) {
            add(A, i, columns(x + dx, y + dy), -conductance);
            if (walls == Walls::held || columns(x + dx, y + dy) >= 0) add(A, i, columns(x, y), conductance);
        }
    });
}

double rough(double x, double y, double decades) {
    return std::pow(10, decades * std::sin(9 * x + 2 * y) * std::cos(14 * y));
}

}  // namespace

Coupled staggered_flow(int side, const Flow& flow) {
    using Pressure = Flow::Pressure;
    const double h = 1.0 / side;
    Coupled system;
    Sparse& A = system.A;
    const Points u = add_field(system, flow.pressure == Pressure::open ? side : side - 1, side),
                 v = add_field(system, side, side - 1), p = add_field(system, side, side);
    for (const Points& w : {u, v}) {
        add_laplacian(A, w, w, flow.viscosity, Walls::held);
        w.for_each([&](int i, int x, int y) {
            add(A, i, i, h * h * flow.inertia * rough(x * h, y * h, flow.roughness) + h * flow.wind);
            add(A, i, w(x - 1, y), -h * flow.wind);
        });
    }
    p.for_each([&](int i, int x, int y) {
        const std::array<std::pair<int, double>, 4> faces{
            {{u(x, y), 1}, {u(x - 1, y), -1}, {v(x, y), 1}, {v(x, y - 1), -1}}};
        for (const auto& [face, out] : faces) {
            add(A, i, face, -h * out);
            add(A, face, i, -h * out);
            for (const auto& [other, also] : faces) add(A, face, other, flow.bulk * out * also);
        }
    });
    add_laplacian(A, p, p, -flow.seepage, Walls::held);
    if (flow.pressure == Pressure::pinned) A[p(0, 0)] = {{p(0, 0), 1}};
    if (flow.pressure == Pressure::of_zero_mean) {
        const int mean = add_field(system, 1, 1).first;
        p.for_each([&](int i, int, int) { A[i][mean] = A[mean][i] = h * h; });
    }
    return system;
}

Coupled collocated_flow(int side, double bulk, double seepage) {
    const double h = 1.0 / side;
    Coupled system;
    Sparse& A = system.A;
    const Points u = add_field(system, side, side), v = add_field(system, side, side),
                 p = add_field(system, side, side);
    for (const Points& w : {u, v}) add_laplacian(A, w, w, 1, Walls::held);
    add_laplacian(A, p, p, h * h / 8 + seepage, Walls::closed);
    p.for_each([&](int i, int x, int y) {
        for (const int a : {-1, 1}) {
            for (const auto& [row, next] : {std::pair{u(x, y), u(x + a, y)}, {v(x, y), v(x, y + a)}}) {
                add(A, row, row, bulk);
                add(A, row, next, -bulk);
            }
            for (const int b : {-1, 1}) {
                add(A, u(x, y), v(x + a, y + b), -bulk * a * b / 4);
                add(A, v(x, y), u(x + a, y + b), -bulk * a * b / 4);
            }
        }
        for (const auto& [dx, dy] : compass) {
            const int other = (dx != 0 ? u : v)(x + dx, y + dy);
            add(A, i, other, h * (dx + dy) / 2);
            add(A, other, i, -h * (dx + dy) / 2);
        }
    });
    return system;
}

Coupled water_flood(int side) {
    const double h = 1.0 / side, storage = 1e-4 * h * h;
    Coupled system;
    Sparse& A = system.A;
    const Points p = add_field(system, side, side, 1e6), s = add_field(system, side, side, 0.1);
    for (const auto& [balance, sign, viscosity] : {std::tuple{p, 1, 1e-3}, {s, -1, 5e-3}})
        for (int cell = 0; cell < side * side; ++cell) {
            const int x = cell % side, y = cell / side, i = balance(x, y);
            const double water = std::clamp(0.9 - 0.7 * h * (x + y), 0.05, 0.9),
                         share = sign > 0 ? water : 1 - water;
            add(A, i, s(x, y), sign * storage);
            add(A, i, p(x, y), 1e-9 * storage * share + (cell == 0 ? 1e-10 : 0));
            for (const auto& [dx, dy] : {std::pair{1, 0}, {0, 1}}) {  // the flow leaves through these faces
                const int next = balance(x + dx, y + dy);
                if (next < 0) continue;
                const double rock = 1e-14 * rough(x * h, y * h, 1.5) / viscosity;
                for (const auto& [row, out] : {std::pair{i, 1}, {next, -1}}) {
                    add(A, row, p(x, y), out * rock * share * share);
                    add(A, row, p(x + dx, y + dy), -out * rock * share * share);
                    add(A, row, s(x, y), out * rock * 2 * sign * share * 1e6 * h);
                }
            }
        }
    return system;
}

Coupled electrolyte(int side) {
    const double h = 1.0 / side, debye = 0.05;
    Coupled system;
    Sparse& A = system.A;
    const Points plus = add_field(system, side, side), minus = add_field(system, side, side),
                 phi = add_field(system, side, side);
    const auto layer = [&](int y) { return -2 * std::exp(-(y + 0.5) * h / debye); };
    add_laplacian(A, phi, phi, debye * debye, Walls::held);
    for (const auto& [ions, charge] : {std::pair{plus, 1}, {minus, -1}})
        for (int cell = 0; cell < side * side; ++cell) {
            const int x = cell % side, y = cell / side, i = ions(x, y);
            add(A, phi(x, y), i, -charge * h * h / 2);
            for (const auto& [dx, dy] : compass) {
                if (ions(x, y + dy) < 0) continue;
                const double fall = charge * (layer(y) - layer(y + dy) - 2 * h * dx);
                const double amount = std::exp(-charge * (layer(y) + layer(y + dy)) / 2);
                add(A, i, i, 1 + fall / 2);
                add(A, i, ions(x + dx, y + dy), -1 + fall / 2);
                add(A, i, phi(x, y), charge * amount);
                add(A, i, phi(x + dx, y + dy), -charge * amount);
            }
        }
    return system;
}

Coupled cahn_hilliard(int side) {
    const double h = 1.0 / side, width = 0.05;
    Coupled system;
    Sparse& A = system.A;
    const Points c = add_field(system, side, side), mu = add_field(system, side, side);
    add_laplacian(A, c, mu, 2 * width * width, Walls::closed);
    add_laplacian(A, mu, c, -width * width, Walls::closed);
    for (const Points& w : {c, mu})
        add_laplacian(A, w, w, -h * h / 12, Walls::closed);  // as a mass matrix has
    c.for_each([&](int i, int x, int y) {
        for (const int row : {i, mu(x, y)}) add(A, row, row, h * h);
        add(A, mu(x, y), i,
            -h * h * (3 * std::pow(std::tanh(4 * std::sin(7 * x * h) * std::cos(5 * y * h)), 2) - 1));
    });
    return system;
}

Coupled rearranged(const Coupled& system, Order order, double decades) {
    const int n = system.A.rows();
    const std::vector<int>& field = system.field;
    std::vector<int> old = shuffled(n, 7), place(n);
    const auto key = [&](int i) {
        const auto [begin, end] = std::equal_range(field.begin(), field.end(), field[i]);
        const double along =
            static_cast<double>(field.begin() + i - begin) / static_cast<double>(end - begin);
        const double which = order == Order::by_field || order == Order::by_node ? field[i] : -field[i];
        return order == Order::by_node || order == Order::backwards_by_node ? std::pair{along, which}
                                                                            : std::pair{which, along};
    };
    if (order != Order::mingled) std::ranges::sort(old, {}, key);
    for (int k = 0; k < n; ++k) place[old[k]] = k;

    const auto of_row = [&](int i) {
        return std::pow(10, decades * std::array{0.5, -0.5, 0.1, 0.0}[field[i]]);
    };
    const auto of_column = [&](int j) {
        return std::pow(10, decades * std::array{-0.2, 0.5, -0.5, 0.0}[field[j]]);
    };
    Coupled moved{Sparse(n), field, system.solution};
    for (int i = 0; i < n; ++i) {
        for (const auto& [j, value] : system.A[i])
            moved.A[place[i]][place[j]] = of_row(i) * value * of_column(j);
        moved.field[place[i]] = field[i];
        moved.solution[place[i]] = system.solution[i] / of_column(i);
    }
    return moved;
}

}  // namespace krylith::test
