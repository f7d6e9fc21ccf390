#pragma once

#include <stdexcept>
#include <string>

#include <krylith/export.h>

namespace krylith {

enum class ErrorKind {
    input,    // a bad file, argument or option
    machine,  // no such device, out of memory, output not writable
};

// Every rank of a solve throws the same one. The text names the place, the cause and the way out.
class KRYLITH_API Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

    ErrorKind kind() const noexcept { return kind_; }

private:
    ErrorKind kind_;
};

}  // namespace krylith
