#include "solver/matrix/structure.hpp"

#include <algorithm>
#include <utility>

#include "kernels/portable/hash.hpp"
#include "kernels/portable/survey.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

constexpr int largest_detected = 32;
constexpr GlobalIndex most_samples = 48;

// Every row of some blocks, for each size that divides the rows, largest size first. The blocks are
// picked by global number, so the answer does not depend on the ranks.
std::vector<BlockProbe> probes_for(GlobalIndex rows) {
    std::vector<BlockProbe> probes;
    for (int size = largest_detected; size > 1; --size) {
        const GlobalIndex blocks = rows % size == 0 ? rows / size : 0;
        for (GlobalIndex sample = 0; sample < std::min(blocks, most_samples); ++sample) {
            const auto block =
                blocks <= most_samples ? sample : static_cast<GlobalIndex>(scramble(sample) % blocks);
            for (int r = 0; r < size; ++r) probes.push_back({block * size + r, size});
        }
    }
    return probes;
}

// The rows of a true block couple to the same other blocks, and fill most of their own. A fifth of the
// blocks may differ, as those with boundary conditions do.
bool look_like_blocks(std::span<const BlockFinding> rows, std::size_t size) {
    std::size_t alike = 0;
    for (std::size_t first = 0; first < rows.size(); first += size) {
        std::size_t inside = 0;
        bool same_neighbours = true;
        for (const BlockFinding& row : rows.subspan(first, size)) {
            inside += row.inside;
            same_neighbours &= row.blocks_touched == rows[first].blocks_touched;
        }
        if (same_neighbours && 2 * inside > size * size) alike += size;
    }
    return 5 * alike >= 4 * rows.size();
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
    comm.sum_each(std::span(reinterpret_cast<std::uint64_t*>(findings.data()), 2 * findings.size()));

    for (std::size_t first = 0; first < probes.size();) {
        const int size = probes[first].block_size;
        const std::size_t count = std::ranges::count(probes, size, &BlockProbe::block_size);
        if (look_like_blocks(std::span(findings).subspan(first, count), size)) return size;
        first += count;
    }
    return 1;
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
