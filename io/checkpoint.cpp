#include "io/checkpoint.hpp"

#include <bit>
#include <cmath>
#include <filesystem>
#include <utility>

#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/lock.hpp"
#include "kernels/portable/hash.hpp"

namespace krylith::io {
namespace {

constexpr GlobalIndex checkpoint_version = 1;
constexpr std::uint64_t exact_in_a_double = (std::uint64_t{1} << 53) - 1;

// Hashes are added, so their order does not matter.
std::uint64_t hash_of(GlobalIndex row, GlobalIndex column, double value) {
    return scramble(scramble(scramble(row) + column) + std::bit_cast<std::uint64_t>(value + 0.0));
}

// Vector k counts as column -1 - k.
std::uint64_t hash_of(const Vectors& vectors) {
    std::uint64_t sum = 0;
    for (int k = 0; k < vectors.count; ++k)
        for (GlobalIndex row = vectors.partition.first() * vectors.parts(); const double value : vectors[k])
            sum += hash_of(row++, -1 - k, value);
    return sum;
}

std::uint64_t checksum(const Communicator& comm, const Checkpoint& checkpoint) {
    std::uint64_t sum = comm.sum(hash_of(checkpoint.x));
    for (GlobalIndex k = 0; const std::vector<double>& history : checkpoint.histories) {
        for (GlobalIndex iteration = 0; const double value : history) sum += hash_of(iteration++, k, value);
        ++k;
    }
    return sum & exact_in_a_double;
}

std::vector<double> numbers(const hdf5::Object& root, const char* name) {
    const hdf5::Place& place = root.place;
    const hdf5::Handle attribute = place.own(H5Aopen(root.id, name, H5P_DEFAULT));
    const auto count = place.check(H5Sget_simple_extent_npoints(place.own(H5Aget_space(attribute))));
    if (H5Aget_storage_size(attribute) != count * sizeof(double))
        throw input_error("{} has the wrong type", name);
    std::vector<double> values(count);
    if (count > 0) place.check(H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()));
    return values;
}

Checkpoint read_existing(const Communicator& comm, const std::string& path, std::uint64_t system,
                         const Vectors& b) {
    const hdf5::LibraryLock lock(comm);
    if (!is_hdf5(path)) throw input_error("it is not a checkpoint, or is damaged");
    const hdf5::Object root = hdf5::Object::root_of(path);
    const auto version = root.sizes("krylith_checkpoint", 1);
    if (!version) throw input_error("it is not a checkpoint");
    if (version->front() > checkpoint_version)
        throw input_error("it has format {}, and this version of Krylith reads up to {}", version->front(),
                          checkpoint_version);
    if (root.members().size() > 1 || root.has_user_block())
        throw input_error("it holds more than a checkpoint, which the next one would replace");
    if (numbers(root, "fingerprint") != std::vector{static_cast<double>(system)})
        throw input_error("it belongs to another matrix or right-hand side");

    Checkpoint checkpoint{read_hdf5_vectors(comm, path, "/x", Role::solution, b.partition.total())};
    const std::vector<double> history = numbers(root, "history");
    auto next = history.begin();
    for (const GlobalIndex length :
         root.sizes("history_lengths", b.count).value_or(std::vector<GlobalIndex>())) {
        const auto first = std::exchange(next, next + std::min(length, history.end() - next));
        checkpoint.histories.emplace_back(first, next);
    }
    const bool fits = checkpoint.x.partition.total() == b.partition.total() &&
                      checkpoint.x.count == b.count && checkpoint.x.is_complex == b.is_complex &&
                      std::ssize(checkpoint.histories) == b.count;
    if (numbers(root, "checksum") != std::vector{static_cast<double>(checksum(comm, checkpoint))} || !fits)
        throw input_error("it is damaged: its checksum is wrong");
    checkpoint.x = repartition(comm, std::move(checkpoint.x), b.partition);
    return checkpoint;
}

}  // namespace

std::uint64_t fingerprint(const Communicator& comm, const RowBlock& A, const Vectors& b, int threads) {
    std::uint64_t sum = hash_of(b);
#pragma omp parallel for reduction(+ : sum) num_threads(threads)
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            sum += hash_of(A.partition.first() + i, A.column[p], A.at(p).re);
            if (A.is_complex) sum += hash_of(A.partition.first() + i, A.columns + A.column[p], A.at(p).im);
        }
    return comm.sum(sum) & exact_in_a_double;
}

std::optional<Checkpoint> read_checkpoint(const Communicator& comm, const std::string& path,
                                          std::uint64_t system, const Vectors& b) {
    if (!comm.any(comm.is_root() && std::filesystem::exists(path))) return {};
    try {
        return comm.collectively([&] {
            if (!std::filesystem::is_regular_file(path))
                throw input_error("it is not a file that every rank can read");
            return read_existing(comm, path, system, b);
        });
    } catch (const Error& error) {
        throw Error(
            error.kind(),
            fmt::format(
                "cannot resume from {}: {}; it is left as it is, so remove it or name another --checkpoint",
                path, error.what()));
    }
}

void write_checkpoint(const Communicator& comm, const std::string& path, std::uint64_t system,
                      Checkpoint checkpoint) {
    std::vector<double> lengths, joined;
    for (const std::vector<double>& history : checkpoint.histories) {
        lengths.push_back(static_cast<double>(history.size()));
        joined.insert(joined.end(), history.begin(), history.end());
    }
    const std::vector<Attribute> attributes{{"krylith_checkpoint", {checkpoint_version}},
                                            {"fingerprint", {static_cast<double>(system)}},
                                            {"checksum", {static_cast<double>(checksum(comm, checkpoint))}},
                                            {"history_lengths", std::move(lengths)},
                                            {"history", std::move(joined)}};
    write_hdf5(comm, path, {.x = std::move(checkpoint.x)}, attributes);
}

}  // namespace krylith::io
