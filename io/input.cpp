#include "io/input.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <new>
#include <vector>

#include <archive.h>
#include <fcntl.h>
#include <zlib.h>

#include "solver/errors.hpp"

namespace krylith::io {

// Unpacks a file from its start.
class Unpacker {
public:
    Unpacker() = default;
    Unpacker(const Unpacker&) = delete;
    Unpacker& operator=(const Unpacker&) = delete;
    virtual ~Unpacker() = default;
    // 0 only at the end.
    virtual std::size_t read_some(char* into, std::size_t bytes) = 0;
};

namespace {

constexpr std::size_t piece_bytes = std::size_t{1} << 16;

Error cannot_read(const std::string& path) {
    return input_error("{}: cannot be read: {}", path, system_cause());
}

Error cannot_unpack(const std::string& path, const char* cause) {
    return input_error(
        "{}: the compressed data is damaged or cut short ({}); copy or compress the file again", path,
        cause != nullptr ? cause : "unexpected end");
}

// Through zlib, because libarchive does not verify gzip's checksum.
class GzipUnpacker : public Unpacker {
public:
    explicit GzipUnpacker(const std::string& path) : path_(path), file_(open_file(path)) {
        constexpr int gzip_wrapper = 16;
        if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
    }
    ~GzipUnpacker() override { inflateEnd(&stream_); }

    std::size_t read_some(char* into, std::size_t bytes) override {
        const auto room = static_cast<uInt>(std::min<std::size_t>(bytes, std::numeric_limits<int>::max()));
        stream_.next_out = reinterpret_cast<Bytef*>(into);
        stream_.avail_out = room;
        while (stream_.avail_out == room) {
            if (stream_.avail_in == 0 && !refill()) {
                if (inside_part_) throw cannot_unpack(path_, nullptr);
                break;
            }
            // A file may be several parts, joined and padded with zeros.
            if (!inside_part_ && *stream_.next_in == 0) {
                ++stream_.next_in;
                --stream_.avail_in;
                continue;
            }
            const int status = inflate(&stream_, Z_NO_FLUSH);
            if (status == Z_MEM_ERROR) throw std::bad_alloc();
            if (status != Z_OK && status != Z_STREAM_END) throw cannot_unpack(path_, stream_.msg);
            inside_part_ = status == Z_OK;
            if (!inside_part_) inflateReset(&stream_);
        }
        return room - stream_.avail_out;
    }

private:
    bool refill() {
        stream_.next_in = packed_.data();
        stream_.avail_in = static_cast<uInt>(read_at(file_, path_, packed_.data(), packed_.size(), offset_));
        offset_ += stream_.avail_in;
        return stream_.avail_in > 0;
    }

    std::string path_;
    Descriptor file_;
    std::vector<Bytef> packed_ = std::vector<Bytef>(piece_bytes);
    std::int64_t offset_ = 0;
    z_stream stream_{};
    bool inside_part_ = false;
};

class LibraryUnpacker : public Unpacker {
public:
    explicit LibraryUnpacker(const std::string& path)
        : path_(path), file_(open_file(path)), archive_(archive_read_new(), archive_read_free) {
        if (!archive_) throw std::bad_alloc();
        archive_read_support_filter_bzip2(archive_.get());
        archive_read_support_filter_xz(archive_.get());
        archive_read_support_filter_zstd(archive_.get());
        archive_read_support_format_raw(archive_.get());
        archive_read_support_format_empty(archive_.get());
        if (archive_read_open_fd(archive_.get(), file_.number(), piece_bytes) < ARCHIVE_WARN) throw failure();
        archive_entry* entry = nullptr;
        const int status = archive_read_next_header(archive_.get(), &entry);
        if (status < ARCHIVE_WARN) throw failure();
        is_empty_ = status == ARCHIVE_EOF;
    }

    bool is_needed() const { return archive_filter_code(archive_.get(), 0) != ARCHIVE_FILTER_NONE; }

    std::size_t read_some(char* into, std::size_t bytes) override {
        const la_ssize_t count = is_empty_ ? 0 : archive_read_data(archive_.get(), into, bytes);
        if (count < 0) throw failure();
        return count;
    }

private:
    Error failure() const { return cannot_unpack(path_, archive_error_string(archive_.get())); }

    std::string path_;
    Descriptor file_;
    std::unique_ptr<archive, int (*)(archive*)> archive_;
    bool is_empty_ = false;
};

Input::Packing packing_of(const std::string& path) {
    std::array<unsigned char, 2> magic{};
    read_at(open_file(path), path, magic.data(), magic.size(), 0);
    if (magic[0] == 0x1f && magic[1] == 0x8b) return Input::Packing::gzip;
    return LibraryUnpacker(path).is_needed() ? Input::Packing::other : Input::Packing::none;
}

}  // namespace

Descriptor open_file(const std::string& path) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file.is_open()) throw cannot_read(path);
    return file;
}

std::size_t read_at(const Descriptor& file, const std::string& name, void* into, std::size_t bytes,
                    std::int64_t offset) {
    std::size_t done = 0;
    while (done < bytes) {
        const ssize_t count = pread(file.number(), static_cast<char*>(into) + done, bytes - done,
                                    offset + static_cast<std::int64_t>(done));
        if (count == 0) break;
        if (count > 0)
            done += count;
        else if (errno != EINTR)
            throw cannot_read(name);
    }
    return done;
}

Input Input::of_file(const std::string& path) {
    Input input{.path = path, .name = path, .packing = packing_of(path)};
    input.bytes = static_cast<std::int64_t>(std::filesystem::file_size(path));
    input.start.resize(start_bytes);
    input.start.resize(InputStream(input).read(input.start.data(), start_bytes));
    return input;
}

InputStream::InputStream(const Input& input) : input_(input) {
    if (!input.is_compressed()) file_ = open_file(input.path);
}

InputStream::~InputStream() = default;

std::size_t InputStream::unpack(char* into, std::size_t bytes) {
    const std::size_t count = unpacker_->read_some(into, bytes);
    unpacked_ += static_cast<std::int64_t>(count);
    return count;
}

bool InputStream::unpack_up_to(std::int64_t place) {
    if (!unpacker_ || unpacked_ > place) {
        if (input_.packing == Input::Packing::gzip)
            unpacker_ = std::make_unique<GzipUnpacker>(input_.path);
        else
            unpacker_ = std::make_unique<LibraryUnpacker>(input_.path);
        unpacked_ = 0;
    }
    std::vector<char> skipped(std::min<std::size_t>(piece_bytes, place - unpacked_));
    while (unpacked_ < place)
        if (unpack(skipped.data(), std::min<std::size_t>(skipped.size(), place - unpacked_)) == 0)
            return false;
    return true;
}

std::size_t InputStream::read(char* into, std::size_t bytes) {
    if (input_.has_known_length()) bytes = std::min<std::size_t>(bytes, input_.bytes - position_);
    if (input_.is_compressed() && !unpack_up_to(input_.offset + position_)) return 0;
    std::size_t done = 0;
    while (done < bytes) {
        const std::size_t count =
            unpacker_ ? unpack(into + done, bytes - done)
                      : read_at(file_, input_.path, into + done, bytes - done, input_.offset + position_);
        if (count == 0) break;
        done += count;
        position_ += static_cast<std::int64_t>(count);
    }
    return done;
}

bool InputStream::seek(std::int64_t position) {
    if (input_.has_known_length())
        position_ = std::min(position, input_.bytes);
    else
        position_ = unpack_up_to(position) ? position : unpacked_;
    return position_ == position;
}

std::int64_t InputStream::finish() {
    seek(std::numeric_limits<std::int64_t>::max());
    return position_;
}

}  // namespace krylith::io
