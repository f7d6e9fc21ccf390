#pragma once

#include <cstdint>
#include <limits>
#include <new>
#include <string>

#include <krylith/krylith.h>
#include <krylith/krylith.hpp>

#include "solver/errors.hpp"

// What the C functions share: checks of arguments, and the way from exceptions to statuses.
namespace krylith::c {

inline thread_local std::string last_error;

inline int fail(int status, const char* why) noexcept {
    try {
        last_error = why;
    } catch (const std::bad_alloc&) {
        last_error = "out of memory";  // Short enough to need none.
    }
    return status;
}

// Turns what `work` throws into a status.
template <class Work>
int guarded(Work&& work) noexcept {
    try {
        return work();
    } catch (const Error& error) {
        return fail(error.kind() == ErrorKind::input ? KRYLITH_BAD_INPUT : KRYLITH_MACHINE_ERROR,
                    error.what());
    } catch (const std::bad_alloc&) {
        return fail(KRYLITH_MACHINE_ERROR, "out of memory");
    } catch (const std::exception& error) {
        return fail(KRYLITH_MACHINE_ERROR, error.what());
    } catch (...) {
        return fail(KRYLITH_MACHINE_ERROR, "a callback threw an exception");
    }
}

inline void check_size(const char* name, std::int64_t size) {
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max() - 1;
    if (size < 0 || size > most) throw input_error("{} is {}, but must be from 0 to {}", name, size, most);
}

inline Indices indices(const void* first, std::int64_t count, int bits) {
    if (bits == 32) return {static_cast<const std::int32_t*>(first), static_cast<std::size_t>(count)};
    return {static_cast<const std::int64_t*>(first), static_cast<std::size_t>(count)};
}

}  // namespace krylith::c
