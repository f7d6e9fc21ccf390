#pragma once

#include "solver/comm/gathering.hpp"

namespace krylith {

// Moves arrays between the members' hosts and their leader, in pieces through memory that a node's ranks
// share. All members copy at once while the GPU takes their pieces before, so the leader's host never holds
// the whole. Calls are collective over everyone. `whole` is on the leader's device or host, and has the
// members' parts in turn.
class SharedStaging {
public:
    explicit SharedStaging(const Gathering& gathering);  // which outlives it
    ~SharedStaging();

    void gather(const void* own, std::size_t bytes, void* whole) const;
    void scatter(const void* whole, void* own, std::size_t bytes) const;

private:
    struct Memory;

    std::byte* slot(int rank, std::size_t round) const;
    std::vector<std::size_t> starts_of_parts(std::size_t bytes) const;
    std::size_t length_in(std::size_t round, std::size_t bytes) const;
    // On a leader: copy(where it lies in the whole, its slot, its length) for each member's piece of that
    // round.
    std::optional<Marker> queue(const std::vector<std::size_t>& starts, std::size_t round,
                                const std::function<void(std::size_t, std::byte*, std::size_t)>& copy) const;
    // Waits for those copies, and then for everyone.
    void meet(const std::optional<Marker>& copies) const;

    const Gathering& gathering_;
    std::size_t slot_bytes_;
    std::unique_ptr<Memory> memory_;
};

}  // namespace krylith
