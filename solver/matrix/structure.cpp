#include "solver/matrix/structure.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/portable/survey.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/sample.hpp"

namespace krylith {
namespace {

constexpr int largest_small = 32, largest_detected = 256;

// Every row of some blocks, for each size that divides the rows, smallest size first. The blocks are
// picked by global number, so the answer does not depend on the ranks.
std::vector<BlockProbe> probes_for(GlobalIndex rows) {
    std::vector<BlockProbe> probes;
    for (int size = 2; size <= largest_detected; ++size) {
        const bool is_small = size <= largest_small;
        if (rows % size != 0 || (!is_small && rows / size < 8)) continue;
        for (const GlobalIndex block : scattered_numbers(rows / size, is_small ? 48 : 10))
            for (int r = 0; r < size; ++r) probes.push_back({block * size + r, size});
    }
    return probes;
}

// The rows of a true block couple to the same other blocks, and fill most of their own. A fifth of the blocks
// may differ, as those with boundary conditions do. A large block may be sparse, and hold a few equations of
// another kind.
bool look_like_blocks(std::span<const BlockFinding> rows, std::size_t size) {
    const bool is_large = size > largest_small;
    std::size_t alike = 0;
    for (std::size_t first = 0; first < rows.size(); first += size) {
        std::size_t inside = 0, odd = 0;
        for (const BlockFinding& row : rows.subspan(first, size)) {
            inside += row.inside;
            odd += row.blocks_touched != rows[first + size / 2].blocks_touched ? 1 : 0;
        }
        if (odd <= (is_large ? size / 10 : 0) && (is_large ? 16 : 2) * inside > size * size) alike += size;
    }
    return 5 * alike >= 4 * rows.size();
}

// Many species make a sparse block. So does a line of a grid, but that is a narrow band; and so does a pair
// of blocks, but a part of that holds nearly as much of each row as the whole does.
int largest_block(std::span<const BlockProbe> probes, std::span<const BlockFinding> findings) {
    int largest = 1;
    std::array<double, largest_detected + 1> inside_a_row{0, 1};
    while (!probes.empty()) {
        const int size = probes.front().block_size;
        const std::size_t count =
            std::ranges::upper_bound(probes, size, {}, &BlockProbe::block_size) - probes.begin();
        const std::span<const BlockFinding> rows = findings.first(count);
        double far_in_a_row = 0;
        for (const BlockFinding& row : rows) {
            inside_a_row[size] += static_cast<double>(row.inside) / static_cast<double>(count);
            far_in_a_row += static_cast<double>(row.far) / static_cast<double>(count);
        }
        bool is_whole = inside_a_row[size] > 4 && 10 * far_in_a_row > inside_a_row[size];
        for (int part = 2; part < size; ++part)
            if (size % part == 0) is_whole &= inside_a_row[size] > 1.3 * inside_a_row[part];
        if ((size <= largest_small || is_whole) && look_like_blocks(rows, size)) largest = size;
        probes = probes.subspan(count);
        findings = findings.subspan(count);
    }
    return largest;
}

CsrView<double, GlobalIndex> view_of(const RowBlock& A) {
    return {A.rows(), A.entries(), A.row_start.data(), A.column.data(), A.value.data()};
}

}  // namespace

int checked_block_size(GlobalIndex rows, int given) {
    if (rows % given != 0)
        throw input_error("the block size {} does not divide the {} rows; check --block-size", given, rows);
    return given;
}

template <class Column>
int block_size_of(const Communicator& comm, const Device& device, const Partition& rows,
                  CsrView<double, Column> A, std::optional<int> given) {
    if (given) return checked_block_size(rows.total(), *given);

    const std::vector<BlockProbe> probes = probes_for(rows.total());
    Array<BlockFinding> on_device(device, probes.size());
    probe_blocks(device, A, rows.first(), to_device(device, probes), on_device);
    std::vector<BlockFinding> findings = to_host(device, on_device);
    comm.sum_each(std::span(reinterpret_cast<std::uint64_t*>(findings.data()), 3 * findings.size()));
    return largest_block(probes, findings);
}

template int block_size_of(const Communicator&, const Device&, const Partition&, CsrView<double, Index>,
                           std::optional<int>);
template int block_size_of(const Communicator&, const Device&, const Partition&, CsrView<double, GlobalIndex>,
                           std::optional<int>);

int detect_block_size(const Communicator& comm, const RowBlock& A) {
    if (A.columns != A.partition.total()) return 1;
    return comm.collectively([&] { return block_size_of(comm, Device::cpu(), A.partition, view_of(A), {}); });
}

int split_between_blocks(const Communicator& comm, System& system, std::optional<int> block_size) {
    return comm.collectively([&] {
        const RowBlock& A = system.A;
        const int size = block_size_of(comm, Device::cpu(), A.partition, view_of(A), block_size);
        const auto target = Partition::by_entries<Index>(comm, A.partition, A.row_start, size);
        system = repartition(comm, std::move(system), target);
        return size;
    });
}

}  // namespace krylith
