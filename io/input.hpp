#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/descriptor.hpp"

// The bytes of a plain or compressed file, or of one member of a tar archive. Nothing here is collective.
namespace krylith::io {

// For reading. These two throw input errors.
Descriptor open_file(const std::string& path);
// Gives fewer bytes only at the end of the file. Threads may share `file`.
std::size_t read_at(const Descriptor& file, const std::string& name, void* into, std::size_t bytes,
                    std::int64_t offset);

struct Input {
    enum class Packing { none, gzip, other };
    static constexpr std::size_t start_bytes = 2048;

    std::string path;
    std::string name;  // for messages
    Packing packing = Packing::none;
    bool is_member = false;
    std::int64_t offset = 0;  // of a member, in the unpacked archive
    std::int64_t bytes = 0;   // of a member, or of a file as it is stored
    std::string object;       // the variable that is meant, such as /A, in a file that has several
    std::string start;        // the first bytes, unpacked, which tell the format

    static Input of_file(const std::string& path);

    bool is_compressed() const { return packing != Packing::none; }
    bool has_known_length() const { return is_member || !is_compressed(); }
};

class Unpacker;

// Damage in compressed data may go unnoticed until the stream has been read to its end.
class InputStream {
public:
    explicit InputStream(const Input& input);  // which must outlive the stream
    ~InputStream();
    InputStream(const InputStream&) = delete;
    InputStream& operator=(const InputStream&) = delete;

    // Gives fewer bytes only at the end.
    std::size_t read(char* into, std::size_t bytes);
    // False if the stream ends before `position`. Going back in compressed data unpacks it all again.
    bool seek(std::int64_t position);
    // Goes to the end, and returns the length.
    std::int64_t finish();

private:
    std::size_t unpack(char* into, std::size_t bytes);
    bool unpack_up_to(std::int64_t place);

    const Input& input_;
    Descriptor file_;
    std::unique_ptr<Unpacker> unpacker_;
    std::int64_t position_ = 0;  // in the input
    std::int64_t unpacked_ = 0;  // in the whole file
};

}  // namespace krylith::io
