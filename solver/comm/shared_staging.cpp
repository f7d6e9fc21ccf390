#include "solver/comm/shared_staging.hpp"

#include <atomic>
#include <cstring>
#include <numeric>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "solver/errors.hpp"

namespace krylith {
namespace {

// Not an MPI window, which all ranks would have to free together.
std::shared_ptr<void> memory_shared_among(const Communicator& comm, std::size_t bytes) {
    std::string name = fmt::format("/krylith-{}-{}", getpid(), std::random_device()());
    comm.broadcast(name);
    const auto mapped = [&](int flags) -> std::shared_ptr<void> {
        const int file = shm_open(name.c_str(), O_RDWR | flags, S_IRUSR | S_IWUSR);
        const bool has_room =
            file >= 0 && (flags == 0 || (errno = posix_fallocate(file, 0, static_cast<off_t>(bytes))) == 0);
        void* memory =
            has_room ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
        const std::string cause = std::generic_category().message(errno);
        if (file >= 0) close(file);
        if (memory == MAP_FAILED)
            throw machine_error("a node's ranks could not share {} of memory ({}); use --gather-ranks off",
                                readable_bytes(static_cast<double>(bytes)), cause);
        return {memory, [bytes](void* start) { munmap(start, bytes); }};
    };
    const std::shared_ptr<void> unlinking(nullptr, [&](void*) {
        if (comm.is_root()) shm_unlink(name.c_str());
    });
    return comm.collectively([&] {
        const std::shared_ptr<void> made = comm.is_root() ? mapped(O_CREAT | O_EXCL) : nullptr;
        comm.agree();
        return made ? made : mapped(0);
    });
}

}  // namespace

// A container may have only 64 MB to share, and pinning takes time.
SharedStaging::SharedStaging(const Gathering& gathering)
    : gathering_(gathering),
      slot_bytes_(std::clamp((8 << 20) / gathering.everyone().max(gathering.neighbours().size()) & -4096,
                             1 << 16, 1 << 20)) {
    const std::size_t bytes = 2 * slot_bytes_ * gathering.neighbours().size();
    memory_ = memory_shared_among(gathering.neighbours(), bytes);
    if (gathering.is_leader()) pin_ = gathering.device().device.pin(memory_.get(), bytes);
}

std::byte* SharedStaging::slot(int rank, std::size_t round) const {
    return static_cast<std::byte*>(memory_.get()) + (2 * std::size_t(rank) + round % 2) * slot_bytes_;
}

std::vector<std::size_t> SharedStaging::starts_of_parts(std::size_t bytes) const {
    gathering_.everyone().agree();
    std::vector<std::size_t> starts = gathering_.neighbours().all_gather(bytes);
    std::fill_n(starts.begin(), gathering_.first_member(), 0);
    starts.insert(starts.begin(), 0);
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return starts;
}

std::size_t SharedStaging::length_in(std::size_t round, std::size_t bytes) const {
    return std::min(slot_bytes_, bytes - std::min(bytes, round * slot_bytes_));
}

void SharedStaging::meet() const {
    if (gathering_.is_leader()) gathering_.device().device.wait();
    std::atomic_thread_fence(std::memory_order_seq_cst);
    gathering_.everyone().agree();
    std::atomic_thread_fence(std::memory_order_seq_cst);
}

void SharedStaging::gather(const void* own, std::size_t bytes, void* whole) const {
    const std::vector<std::size_t> starts = starts_of_parts(bytes);
    const std::size_t rounds = divide_up(gathering_.everyone().max(bytes), slot_bytes_);
    for (std::size_t round = 0; round < rounds; ++round) {
        if (const std::size_t length = length_in(round, bytes); length > 0)
            std::memcpy(slot(gathering_.neighbours().rank(), round),
                        static_cast<const std::byte*>(own) + round * slot_bytes_, length);
        meet();
        for (int rank = gathering_.first_member(); rank < gathering_.end_member(); ++rank)
            if (const std::size_t length = length_in(round, starts[rank + 1] - starts[rank]); length > 0)
                gathering_.device().device.copy(
                    static_cast<std::byte*>(whole) + starts[rank] + round * slot_bytes_, slot(rank, round),
                    length);
    }
    meet();
}

void SharedStaging::scatter(const void* whole, void* own, std::size_t bytes) const {
    const std::vector<std::size_t> starts = starts_of_parts(bytes);
    const std::size_t rounds = divide_up(gathering_.everyone().max(bytes), slot_bytes_);
    for (std::size_t round = 0; round <= rounds; ++round) {
        for (int rank = gathering_.first_member(); rank < gathering_.end_member(); ++rank)
            if (const std::size_t length = length_in(round, starts[rank + 1] - starts[rank]); length > 0)
                gathering_.device().device.copy(
                    slot(rank, round),
                    static_cast<const std::byte*>(whole) + starts[rank] + round * slot_bytes_, length);
        if (const std::size_t length = round > 0 ? length_in(round - 1, bytes) : 0; length > 0)
            std::memcpy(static_cast<std::byte*>(own) + (round - 1) * slot_bytes_,
                        slot(gathering_.neighbours().rank(), round - 1), length);
        meet();
    }
}

}  // namespace krylith
