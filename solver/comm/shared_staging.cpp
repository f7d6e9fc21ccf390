#include "solver/comm/shared_staging.hpp"

#include <atomic>
#include <cstring>
#include <numeric>
#include <random>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "solver/errors.hpp"

namespace krylith {
namespace {

// A member fills one slot while the leader's queued copies still read the other two.
constexpr std::size_t slots_each = 3;

// Not an MPI window, which all ranks would have to free together.
std::shared_ptr<void> memory_shared_among(const Communicator& comm, const std::string& name,
                                          std::size_t bytes) {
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

// Mapping and pinning this memory takes a tenth of a large solve, so a solver leaves it in `spare` for the
// next. It is kept small, since a container may have only 64 MB of shared memory.
struct SharedStaging::Memory {
    std::uint64_t identity;
    std::size_t bytes;
    std::shared_ptr<void> mapped, pin;

    static inline std::atomic<Memory*> spare = nullptr;
};

SharedStaging::SharedStaging(const Gathering& gathering)
    : gathering_(gathering),
      slot_bytes_(std::clamp((8 << 20) / gathering.everyone().max(gathering.neighbours().size()) & -4096,
                             1 << 16, 1 << 20)),
      memory_(Memory::spare.exchange(nullptr)) {
    const Communicator& comm = gathering.neighbours();
    const std::size_t bytes = slots_each * slot_bytes_ * comm.size();
    const std::uint64_t held = memory_ && memory_->bytes == bytes ? memory_->identity : 0;
    if (const std::vector<std::uint64_t> all = comm.all_gather(held);
        all.front() == 0 || std::ranges::count(all, all.front()) < comm.size()) {
        std::uint64_t identity = std::uint64_t{std::random_device()()} << 32 | getpid();
        comm.broadcast(identity);
        memory_ = std::make_unique<Memory>(Memory{
            identity, bytes, memory_shared_among(comm, fmt::format("/krylith-{:x}", identity), bytes)});
    }
    if (gathering.is_leader() && !memory_->pin)
        memory_->pin = gathering.device().device.pin(memory_->mapped.get(), bytes);
}

SharedStaging::~SharedStaging() { delete Memory::spare.exchange(memory_.release()); }

std::byte* SharedStaging::slot(int rank, std::size_t round) const {
    return static_cast<std::byte*>(memory_->mapped.get()) +
           (slots_each * rank + round % slots_each) * slot_bytes_;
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

void SharedStaging::meet(const std::optional<Marker>& copies) const {
    if (copies) copies->wait();
    std::atomic_thread_fence(std::memory_order_seq_cst);
    gathering_.everyone().agree();
    std::atomic_thread_fence(std::memory_order_seq_cst);
}

std::optional<Marker> SharedStaging::queue(
    const std::vector<std::size_t>& starts, std::size_t round,
    const std::function<void(std::size_t, std::byte*, std::size_t)>& copy) const {
    if (!gathering_.is_leader()) return {};
    for (int rank = gathering_.first_member(); rank < gathering_.end_member(); ++rank)
        if (const std::size_t length = length_in(round, starts[rank + 1] - starts[rank]); length > 0)
            copy(starts[rank] + round * slot_bytes_, slot(rank, round), length);
    Marker done(gathering_.device().device);
    done.place();
    return done;
}

void SharedStaging::gather(const void* own, std::size_t bytes, void* whole) const {
    const std::vector<std::size_t> starts = starts_of_parts(bytes);
    const std::size_t rounds = divide_up(gathering_.everyone().max(bytes), slot_bytes_);
    std::optional<Marker> latest, earlier;
    for (std::size_t round = 0; round < rounds; ++round) {
        if (const std::size_t length = length_in(round, bytes); length > 0)
            std::memcpy(slot(gathering_.neighbours().rank(), round),
                        static_cast<const std::byte*>(own) + round * slot_bytes_, length);
        meet(earlier);
        earlier = std::exchange(
            latest, queue(starts, round, [&](std::size_t place, std::byte* piece, std::size_t length) {
                gathering_.device().device.copy(static_cast<std::byte*>(whole) + place, piece, length);
            }));
    }
    meet(latest);
}

void SharedStaging::scatter(const void* whole, void* own, std::size_t bytes) const {
    const std::vector<std::size_t> starts = starts_of_parts(bytes);
    const std::size_t rounds = divide_up(gathering_.everyone().max(bytes), slot_bytes_);
    for (std::size_t round = 0; round <= rounds; ++round) {
        const std::optional<Marker> copies =
            queue(starts, round, [&](std::size_t place, std::byte* piece, std::size_t length) {
                gathering_.device().device.copy(piece, static_cast<const std::byte*>(whole) + place, length);
            });
        if (const std::size_t length = round > 0 ? length_in(round - 1, bytes) : 0; length > 0)
            std::memcpy(static_cast<std::byte*>(own) + (round - 1) * slot_bytes_,
                        slot(gathering_.neighbours().rank(), round - 1), length);
        meet(copies);
    }
}

}  // namespace krylith
