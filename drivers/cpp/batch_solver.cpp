#include <algorithm>
#include <cmath>

#include <krylith/batch.hpp>

#include "drivers/cpp/arrays.hpp"
#include "drivers/cpp/settings.hpp"
#include "kernels/callers_gpu.hpp"
#include "kernels/cells.hpp"
#include "solver/option_table.hpp"

namespace krylith {
namespace {

constexpr std::size_t values_uploaded_at_once = std::size_t{1} << 24;

bool has_pattern(const Batch& A) { return A.form == Batch::Form::csr || A.form == Batch::Form::triplets; }

std::vector<GlobalIndex> counted_from_zero(const char* name, const Indices& indices, int base,
                                           GlobalIndex end) {
    if (indices.bits != 32 && indices.bits != 64)
        throw input_error("index_bits must be 32 or 64, not {}", indices.bits);
    if (indices.data == nullptr && indices.size > 0)
        throw input_error("{} is null, but has a size of {}", name, indices.size);
    std::vector<GlobalIndex> numbers(indices.size);
    for (std::size_t k = 0; k < indices.size; ++k) {
        const GlobalIndex given = indices.bits == 32 ? static_cast<const std::int32_t*>(indices.data)[k]
                                                     : static_cast<const std::int64_t*>(indices.data)[k];
        if (given < base || given - base >= end)
            throw input_error("{} holds {} at position {}, but must be from {} to {}", name, given, k + base,
                              base, end - 1 + base);
        numbers[k] = given - base;
    }
    return numbers;
}

// As CellInput has them.
std::vector<Index> positions_in(const Batch& A) {
    const int base = A.layout.base;
    if (base != 0 && base != 1) throw input_error("base must be 0 or 1, not {}", base);
    if (A.column.size > std::size_t(A.size) * A.size)
        throw input_error("column has {} entries, more than a matrix of {} rows holds", A.column.size,
                          A.size);
    const std::vector<GlobalIndex> column = counted_from_zero("column", A.column, base, A.size);
    std::vector<GlobalIndex> row;
    if (A.form == Batch::Form::csr) {
        const std::vector<GlobalIndex> start =
            counted_from_zero("row_start", A.rows, base, std::ssize(column) + 1);
        if (std::ssize(start) != A.size + 1 || start[0] != 0 || start.back() != std::ssize(column) ||
            !std::ranges::is_sorted(start))
            throw input_error("row_start must rise from {} to {} in {} offsets", base, column.size() + base,
                              A.size + 1);
        for (int i = 0; i < A.size; ++i) row.resize(start[i + 1], i);
    } else {
        row = counted_from_zero("row", A.rows, base, A.size);
        if (row.size() != column.size())
            throw input_error("row has {} entries, but column has {}", row.size(), column.size());
    }
    std::vector<Index> positions(std::size_t(A.size) * A.size, -1);
    for (Index k = 0; k < std::ssize(column); ++k)
        if (std::exchange(positions[column[k] * A.size + row[k]], k) >= 0)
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

// The systems on their device.
class HeldCells {
public:
    HeldCells(const Device& device, const Batch& A, const std::vector<Index>& positions)
        : arrays(device, A.layout),
          count_(static_cast<Index>(A.count)),
          size_(A.size),
          is_by_rows_(A.form == Batch::Form::by_rows),
          values_each_(has_pattern(A) ? A.column.size : std::size_t(A.size) * A.size),
          positions_(to_device(device, positions)),
          matrices_(device, std::size_t(count_) * size_ * size_),
          factors_(device, matrices_.size()),
          pivot_rows_(device, std::size_t(count_) * size_),
          factorised_(device, count_),
          solved_(device, count_) {}
    HeldCells(const HeldCells&) = delete;
    HeldCells& operator=(const HeldCells&) = delete;

    void factorise(std::span<const double> values, std::optional<double> gamma) {
        require_length("values", values, values_each_);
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
            factorise_cells(arrays.device(), input, view().from(static_cast<Index>(first), count));
        }
        arrays.device().wait();
    }

    std::vector<CellStatus> solve(std::span<const double> b, std::span<double> x) {
        require_length("b", b, size_);
        require_length("x", x, size_);
        const std::less<const double*> before;
        if (b.data() != x.data() && before(b.data(), x.data() + x.size()) &&
            before(x.data(), b.data() + b.size()))
            throw input_error("b and x overlap, and are not the same array");
        const Device& device = arrays.device();
        Array<double> room;
        const std::span<const double> given = arrays.on_device(b, room);
        solve_cells(device, view(), given.data(), arrays.need_copies() ? room.data() : x.data(),
                    solved_.data());
        if (arrays.need_copies()) copy(device, room, x);
        std::vector<CellStatus> statuses(count_);
        device.copy(statuses.data(), solved_.data(), count_);  // the two enums agree
        device.wait();
        return statuses;
    }

    CallersArrays arrays;

private:
    void require_length(const char* name, std::span<const double> given, std::size_t each) const {
        if (given.size() != count_ * each)
            throw input_error("{} has {} values, but {} systems take {} each", name, given.size(), count_,
                              each);
        arrays.require(name, given.data(), given.size());
    }
    CellFactors view() {
        return {count_, size_, matrices_.data(), factors_.data(), pivot_rows_.data(), factorised_.data()};
    }

    Index count_;
    int size_;
    bool is_by_rows_;
    std::size_t values_each_;
    Array<Index> positions_;
    Array<double> matrices_, factors_;
    Array<std::uint8_t> pivot_rows_;
    Array<CellOutcome> factorised_, solved_;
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

void BatchSolver::set_options(std::string_view text) { krylith::set_options(state().options, text); }

void BatchSolver::set_matrices(const Batch& A) {
    State& held = state();
    held.cells = as_call(true, [&] {
        require_batch_shape(A);
        const std::vector<Index> positions = has_pattern(A) ? positions_in(A) : std::vector<Index>();
        const std::size_t each = has_pattern(A) ? A.column.size : std::size_t(A.size) * A.size;
        if (A.values.size() != A.count * each)
            throw input_error("values has {} values, but {} systems take {} each", A.values.size(), A.count,
                              each);
        const Communicator alone;
        const double bytes = 16.0 * A.size * A.size * static_cast<double>(A.count);
        const Device device =
            device_for(alone, A.layout, in_force(alone, held.options, environment_options(alone)),
                       {A.count * A.size, bytes})
                .device;
        if (const auto free = static_cast<double>(device.bytes_available()); bytes > free)
            throw machine_error(
                "{} systems of size {} need {}, but {} is free; solve them in several batches", A.count,
                A.size, readable_bytes(bytes), readable_bytes(free));
        device.make_current();
        decltype(held.cells) cells(new HeldCells(device, A, positions));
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
