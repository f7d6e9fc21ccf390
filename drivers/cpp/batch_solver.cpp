#include <algorithm>
#include <cmath>

#include <krylith/batch.hpp>

#include "drivers/cpp/arrays.hpp"
#include "drivers/cpp/entries.hpp"
#include "drivers/cpp/settings.hpp"
#include "kernels/callers_gpu.hpp"
#include "kernels/cells/sparse.hpp"
#include "solver/option_table.hpp"

namespace krylith {
namespace {

constexpr std::size_t values_uploaded_at_once = std::size_t{1} << 24;

bool has_pattern(const Batch& A) { return A.form == Batch::Form::csr || A.form == Batch::Form::triplets; }

std::size_t values_each(const Batch& A) {
    return has_pattern(A) ? A.column.size : std::size_t(A.size) * A.size;
}

void require_length(const char* name, std::span<const double> given, GlobalIndex count, std::size_t each) {
    if (given.size() != count * each)
        throw input_error("{} has {} values, but {} systems take {} each", name, given.size(), count, each);
}

// As CellInput has them.
std::vector<Index> positions_in(const Batch& A) {
    const int base = A.layout.base;
    require_index_forms(base, {&A.rows, &A.column});
    if (A.column.size > std::size_t(A.size) * A.size)
        throw input_error("column has {} entries, more than a matrix of {} rows holds", A.column.size,
                          A.size);
    const std::vector<Index> column = host_indices({"column", A.column, base, A.size, "columns"}, base);
    std::vector<Index> row;
    if (A.form == Batch::Form::csr) {
        const std::vector<Index> start =
            host_indices({"row_start", A.rows, base, std::ssize(column) + 1, "offsets"}, base);
        if (std::ssize(start) != A.size + 1 || start[0] != 0 || start.back() != std::ssize(column) ||
            !std::ranges::is_sorted(start))
            throw input_error("row_start must rise from {} to {} in {} offsets", base, column.size() + base,
                              A.size + 1);
        for (int i = 0; i < A.size; ++i) row.resize(start[i + 1], i);
    } else {
        row = host_indices({"row", A.rows, base, A.size, "rows"}, base);
        if (row.size() != column.size())
            throw input_error("row has {} entries, but column has {}", row.size(), column.size());
    }
    std::vector<Index> positions(std::size_t(A.size) * A.size, -1);
    for (Index k = 0; k < std::ssize(column); ++k)
        if (std::exchange(positions[row[k] * A.size + column[k]], k) >= 0)
            throw input_error("the pattern has row {}, column {} twice; sum such entries first",
                              row[k] + base, column[k] + base);
    return positions;
}

void require_batch_shape(const Batch& A) {
    if (A.size < 1 || A.size > largest_cell)
        throw input_error(
            "size is {}, but a batch takes systems of 1 to {} unknowns; use a Solver for larger ones", A.size,
            largest_cell);
    if (A.count < 0 || A.count > most_per_rank)
        throw input_error("count is {}, but must be from 0 to {}", A.count, most_per_rank);
}

// Fixed pivots need a diagonal.
std::optional<CellPattern> pattern_of(const Batch& A, std::span<const Index> positions) {
    if (positions.empty()) return {};
    for (int i = 0; i < A.size; ++i)
        if (!A.gamma && positions[i * A.size + i] < 0) return {};
    CellPattern pattern(A.size, positions);
    if (!pattern.pays()) return {};
    return pattern;
}

double bytes_for(const Batch& A, const std::optional<CellPattern>& pattern) {
    const std::size_t each =
        pattern ? pattern->entries.size() + pattern->factor_entries() : std::size_t{2} * A.size * A.size;
    return static_cast<double>(sizeof(double) * each) * static_cast<double>(A.count);
}

constexpr bool agree(CellStatus status, CellOutcome outcome) { return int(status) == int(outcome); }
static_assert(agree(CellStatus::solved, CellOutcome::solved) &&
              agree(CellStatus::singular, CellOutcome::singular) &&
              agree(CellStatus::not_finite, CellOutcome::not_finite) &&
              agree(CellStatus::inaccurate, CellOutcome::inaccurate));

// The systems on their device.
class HeldCells {
public:
    HeldCells(const Device& device, const Batch& A, const std::vector<Index>& positions,
              const std::optional<CellPattern>& pattern)
        : arrays(device, A.layout),
          count_(static_cast<Index>(A.count)),
          size_(A.size),
          is_by_rows_(A.form != Batch::Form::by_columns),
          values_each_(values_each(A)),
          positions_(to_device(device, positions)),
          dense_(device, pattern ? 0 : count_, size_),
          solved_(device, count_) {
        if (pattern) sparse_.emplace(device, count_, *pattern);
    }
    HeldCells(const HeldCells&) = delete;
    HeldCells& operator=(const HeldCells&) = delete;

    void factorise(std::span<const double> values, std::optional<double> gamma) {
        require_array("values", values, values_each_);
        if (gamma && !std::isfinite(*gamma)) throw input_error("gamma is {}, but must be finite", *gamma);
        // Values from the host go in pieces, so that the GPU never holds them twice.
        const auto piece = static_cast<Index>(
            arrays.need_copies() ? values_uploaded_at_once / std::max<std::size_t>(values_each_, 1) : count_);
        for (GlobalIndex first = 0; first < count_; first += piece) {
            const auto count = static_cast<Index>(std::min<GlobalIndex>(piece, count_ - first));
            Array<double> room;
            const CellInput input{
                arrays.on_device(values.subspan(first * values_each_, count * values_each_), room).data(),
                values_each_,
                positions_.data(),
                is_by_rows_,
                gamma ? 1.0 : 0.0,
                gamma ? -*gamma : 1};
            if (sparse_)
                sparse_->factorise(input, static_cast<Index>(first), count);
            else
                factorise_cells(arrays.device(), input, dense_.view().from(static_cast<Index>(first), count));
        }
        arrays.device().wait();
    }

    std::vector<CellStatus> solve(std::span<const double> b, std::span<double> x) {
        require_array("b", b, size_);
        require_array("x", x, size_);
        if (b.data() != x.data() && overlap(b, x))
            throw input_error("b and x overlap, and are not the same array");
        const Device& device = arrays.device();
        Array<double> room;
        const std::span<const double> given = arrays.on_device(b, room);
        double* answer = arrays.need_copies() ? room.data() : x.data();
        if (sparse_)
            sparse_->solve(given.data(), answer, solved_.data());
        else
            solve_cells(device, dense_.view(), given.data(), answer, solved_.data());
        if (arrays.need_copies()) copy(device, room, x);
        std::vector<CellStatus> statuses(count_);
        device.copy(statuses.data(), solved_.data(), count_);
        device.wait();
        return statuses;
    }

    CallersArrays arrays;

private:
    void require_array(const char* name, std::span<const double> given, std::size_t each) const {
        require_length(name, given, count_, each);
        arrays.require(name, given.data(), given.size());
    }

    Index count_;
    int size_;
    bool is_by_rows_;
    std::size_t values_each_;
    Array<Index> positions_;
    DenseCells dense_;
    std::optional<SparseCells> sparse_;
    Array<CellOutcome> solved_;
};

// Turns any failure into an Error, and leaves the caller's GPU current.
template <class Work>
auto as_call(bool may_use_gpu, const Work& work) {
    std::optional<CallersGpu> callers;
    if (may_use_gpu) callers.emplace();
    return Communicator().collectively(work);
}

}  // namespace

struct BatchSolver::State {
    Settings options;
    std::unique_ptr<HeldCells, DeleteOnItsDevice> cells;

    template <class Work>
    auto with_cells(const char* call, const Work& work) {
        if (!cells) throw input_error("{} was called before the matrices were set", call);
        return as_call(cells->arrays.device().is_gpu(), [&] {
            cells->arrays.take_turn();
            return work(*cells);
        });
    }
};

BatchSolver::BatchSolver(const Options& options) : state_(new State{Settings(options)}) {}
BatchSolver::BatchSolver(const Batch& A, const Options& options) : BatchSolver(options) { set_matrices(A); }
BatchSolver::BatchSolver(BatchSolver&& other) noexcept = default;
BatchSolver& BatchSolver::operator=(BatchSolver&& other) noexcept = default;
BatchSolver::~BatchSolver() = default;

BatchSolver::State& BatchSolver::state() {
    if (!state_) throw input_error("this solver has been moved from");
    return *state_;
}

void BatchSolver::set_options(std::string_view text) {
    Settings options = state().options;
    krylith::set_options(options, text);
    if (options.transpose != Transpose::no)
        throw input_error("a batch of small systems takes no transpose; give the transposed matrices");
    state().options = options;
}

void BatchSolver::set_matrices(const Batch& A) {
    State& held = state();
    held.cells = as_call(true, [&] {
        require_batch_shape(A);
        const std::vector<Index> positions = has_pattern(A) ? positions_in(A) : std::vector<Index>();
        require_length("values", A.values, A.count, values_each(A));
        std::optional<CellPattern> pattern = pattern_of(A, positions);
        const Communicator alone;
        const Device device =
            device_for(alone, A.layout, in_force(alone, held.options, environment_options(alone)),
                       {A.count * A.size, bytes_for(A, pattern)})
                .device;
        if (pattern && !SparseCells::fit(device, *pattern)) pattern.reset();
        const double bytes = bytes_for(A, pattern);
        if (const auto free = static_cast<double>(device.bytes_available()); bytes > free)
            throw machine_error(
                "{} systems of size {} need {}, but {} is free; solve them in several batches", A.count,
                A.size, readable_bytes(bytes), readable_bytes(free));
        device.make_current();
        decltype(held.cells) cells(new HeldCells(device, A, positions, pattern));
        cells->arrays.take_turn();
        cells->factorise(A.values, A.gamma);
        return cells;
    });
}

void BatchSolver::update_values(std::span<const double> values, std::optional<double> gamma) {
    state().with_cells("update_values", [&](HeldCells& cells) { cells.factorise(values, gamma); });
}

std::vector<CellStatus> BatchSolver::solve(std::span<const double> b, std::span<double> x) {
    return state().with_cells("solve", [&](HeldCells& cells) { return cells.solve(b, x); });
}

}  // namespace krylith
