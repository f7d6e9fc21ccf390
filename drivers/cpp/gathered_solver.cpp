#include "drivers/cpp/gathered_solver.hpp"

#include "drivers/cpp/entries.hpp"

namespace krylith {
namespace {

// What the ranks' arrays must have in common to be joined. One with no rows has nothing to join.
std::array<int, 4> forms_of(const Matrix& A) {
    if (A.rows == 0) return {};
    const bool has_entries = A.column.size > 0;
    return {A.row_start.size > 0 ? 1 : 2, 1 + A.layout.base, has_entries ? A.column.bits : 0,
            has_entries && A.row.size > 0 ? A.row.bits : 0};
}

std::span<const std::byte> bytes_of(const Indices& indices) {
    return {static_cast<const std::byte*>(indices.data), indices.size * indices.bits / 8};
}

Indices indices_in(const Array<std::byte>& bytes, int bits) {
    Indices indices;
    indices.bits = bits > 0 ? bits : 32;
    indices.data = bytes.data(), indices.size = bytes.size() * 8 / indices.bits;
    return indices;
}

}  // namespace

std::unique_ptr<GatheredSolver> GatheredSolver::if_wanted(const Communicator& comm, const Matrix& A,
                                                          const Settings& options, int parts) {
    if (comm.size() == 1 || !options.gather_ranks.value_or(true)) return nullptr;
    bool is_mixed = false;
    for (const int form : forms_of(A)) is_mixed |= comm.max(form) != form && form != 0;
    if (comm.any(is_mixed || A.layout.on_gpu)) {
        if (options.gather_ranks)
            throw input_error(
                "gather-ranks on needs host arrays, with the same form, base and index width on every rank");
        return nullptr;
    }
    std::optional<Gathering> gathering =
        Gathering::plan(comm, {}, options, parts * A.rows, parts * std::ssize(A.values));
    return gathering ? std::make_unique<GatheredSolver>(std::move(*gathering), A, options, parts) : nullptr;
}

GatheredSolver::GatheredSolver(Gathering gathering, const Matrix& A, const Settings& options, int parts)
    : gathering_(std::move(gathering)),
      length_(parts * A.rows),
      value_count_(A.values.size()),
      parts_(parts) {
    if (gathering_.is_leader()) {
        Solver& solver = solver_.emplace();
        FrontEnd::configure(solver, options);
        FrontEnd::of(solver) = {.comm = gathering_.leaders(),
                                .choose_device = [this](Demand) { return gathering_.device(); },
                                .reads_environment = false,
                                .is_complex = parts == 2};
    }
    set_matrix(A);
}

GatheredSolver::~GatheredSolver() { try_to_make_current(ordinal_of(device())); }

Device GatheredSolver::device() const {
    return gathering_.is_leader() ? gathering_.device().device : Device::cpu();
}

template <class T>
Array<T> GatheredSolver::gathered(std::span<const T> own, int count, bool on_host) const {
    const std::size_t each = own.size() / count,
                      whole = gathering_.sum_of_members(static_cast<GlobalIndex>(each));
    device().make_current();
    Array<T> all(on_host ? Device::cpu() : device(), whole * count);
    for (int k = 0; k < count; ++k)
        staging_.gather(own.data() + k * each, each * sizeof(T), all.data() + k * whole);
    return all;
}

void GatheredSolver::scatter(std::span<const double> whole, std::span<double> own, int count) const {
    for (int k = 0; k < count; ++k)
        staging_.scatter(whole.data() + k * (whole.size() / count), own.data() + k * length_,
                         length_ * sizeof(double));
}

void GatheredSolver::on_leaders(const std::function<void(Solver&)>& work) {
    gathering_.on_leaders([&] { work(solver_.value()); },
                          [&](int summons) {
                              if (summons == to_monitor)
                                  ask_monitors(0, {});
                              else
                                  apply_on_own_rows(summons, {}, {});
                          });
}

void GatheredSolver::set_matrix(const Matrix& A) {
    std::array<int, 4> forms = forms_of(A);
    for (int& form : forms) form = gathering_.everyone().max(form);
    const auto [layout, base_and_one, column_bits, row_bits] = forms;
    const int base = base_and_one - 1;
    const CallersArrays own(Device::cpu(), {});
    own.require("column", A.column.data, A.column.size);
    own.require("row", A.row.data, A.row.size);
    own.require("values", A.values.data(), A.values.size());

    std::vector<Index> starts = layout == 1 && A.rows > 0 ? host_row_starts(A) : std::vector<Index>{0};
    const auto before =
        static_cast<Index>(gathering_.sum_before_in_team(static_cast<GlobalIndex>(A.column.size)));
    for (Index& start : starts) start += before + base;
    const Array<Index> row_start = gathered(
        std::span<const Index>(starts).subspan(layout == 1 && gathering_.is_first_in_team() ? 0 : 1));
    const Array<std::byte> row = gathered(bytes_of(A.row)), column = gathered(bytes_of(A.column));
    const Array<double> values = gathered(A.values);
    const Matrix whole{gathering_.sum_of_members(A.rows),
                       row_start,
                       indices_in(row, row_bits),
                       indices_in(column, column_bits),
                       values,
                       {.base = base, .on_gpu = device().is_gpu(), .stream = device().stream()}};
    on_leaders([&](Solver& solver) { solver.set_matrix(whole); });
}

void GatheredSolver::set_options(const Settings& options) {
    on_leaders([&](Solver& solver) { FrontEnd::configure(solver, options); });
}

void GatheredSolver::update_values(std::span<const double> values, Reuse reuse) {
    if (values.size() != value_count_)
        throw input_error("values has {} entries, but the matrix was set with {}",
                          std::ssize(values) / parts_, value_count_ / parts_);
    CallersArrays(Device::cpu(), {}).require("values", values.data(), values.size());
    const Array<double> whole = gathered(values);
    on_leaders([&](Solver& solver) { solver.update_values(whole, reuse); });
}

void GatheredSolver::set_fields(std::span<const int> labels) {
    if (labels.size() != length_ / parts_)
        throw input_error("fields has {} values on rank {}, which owns {} rows", labels.size(),
                          gathering_.everyone().rank(), length_ / parts_);
    const Array<int> whole = gathered(labels, 1, true);
    on_leaders([&](Solver& solver) { solver.set_fields(whole); });
}

void GatheredSolver::set_coordinates(int dimensions, std::span<const double> points) {
    if (points.size() != length_ / parts_ * dimensions)
        throw input_error("coordinates has {} values on rank {}, which owns {} rows of {} each",
                          points.size(), gathering_.everyone().rank(), length_ / parts_, dimensions);
    const Array<double> whole = gathered(points, 1, true);
    on_leaders([&](Solver& solver) { solver.set_coordinates(dimensions, whole); });
}

// Each rank calls its own function. If one throws, all do, so that the leaders stay in step.
void GatheredSolver::apply_on_own_rows(int summons, std::span<const double> x, std::span<double> y) {
    gathering_.everyone().collectively([&] {
        scatter(x, own_x_);
        (summons == to_multiply ? callbacks_.multiply : callbacks_.precondition)(own_x_, own_y_);
        device().make_current();
        staging_.gather(own_y_.data(), length_ * sizeof(double), y.data());
    });
}

void GatheredSolver::set_callbacks(const Callbacks& callbacks) {
    callbacks_ = callbacks;
    for (std::vector<double>* vector : {&own_x_, &own_y_})
        vector->resize(callbacks.multiply || callbacks.precondition ? length_ : 0);
    const auto with_everyone = [this](const Apply& function, Summons summons) -> Apply {
        if (!function) return {};
        return [this, summons](std::span<const double> x, std::span<double> y) {
            gathering_.summon(summons);
            apply_on_own_rows(summons, x, y);
        };
    };
    on_leaders([&](Solver& solver) {
        solver.set_operator(with_everyone(callbacks.multiply, to_multiply));
        solver.set_preconditioner(with_everyone(callbacks.precondition, to_precondition));
    });
}

void GatheredSolver::precondition(std::span<const double> x, std::span<double> y, bool adjoint) {
    const Array<double> given = gathered(x);
    Array<double> result(device(), given.size());
    on_leaders([&](Solver& solver) { FrontEnd::precondition(solver, given, result, adjoint); });
    scatter(result, y);
}

bool GatheredSolver::ask_monitors(int column, Progress progress) {
    const Communicator& comm = gathering_.everyone();
    struct {
        int column;
        Progress progress;
    } news{column, progress};
    return comm.collectively([&] {
        comm.broadcast(news);
        return !comm.any(watch_ && !watch_(news.column, news.progress));
    });
}

std::vector<Result> GatheredSolver::solve(int count, std::span<const double> b, std::span<double> x,
                                          const Tolerance& tolerance, const Monitor& monitor,
                                          const FrontEnd& front_end) {
    const Communicator& comm = gathering_.everyone();
    watch_ = front_end.watch;
    if (monitor) watch_ = [&](int, const Progress& progress) { return monitor(progress); };
    const bool is_monitored = comm.any(bool(monitor)), is_watched = comm.any(bool(watch_));
    const auto ask_everyone = [this](int column, const Progress& progress) {
        gathering_.summon(to_monitor);
        return ask_monitors(column, progress);
    };
    const Array<double> whole_b = gathered(b, count), weights = gathered(tolerance.weights);
    Array<double> whole_x = gathered<double>(x, count);
    std::vector<Result> results;
    on_leaders([&](Solver& solver) {
        FrontEnd& own = FrontEnd::of(solver);
        own.transpose = front_end.transpose, own.is_stopping = front_end.is_stopping;
        own.watch = is_watched ? decltype(watch_)(ask_everyone) : nullptr;
        solver.set_monitor(is_monitored ? Monitor(std::bind_front(ask_everyone, 0)) : nullptr);
        results = solver.solve(count, whole_b, whole_x, {tolerance.rtol, tolerance.atol, weights});
    });
    scatter(whole_x, x, count);
    broadcast(comm, results);
    return results;
}

}  // namespace krylith
