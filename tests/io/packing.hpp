#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <archive.h>
#include <archive_entry.h>

// Compressed files and tar archives, made in memory.
namespace krylith::test {

using Members = std::vector<std::pair<std::string, std::string>>;  // names and contents

// `format` and `filter` are libarchive's names, such as "pax" and "gzip". A null filter compresses nothing.
inline std::string archive_of(const Members& members, const char* format, const char* filter = nullptr) {
    std::string bytes;
    const auto append = [](archive*, void* to, const void* data, std::size_t size) {
        static_cast<std::string*>(to)->append(static_cast<const char*>(data), size);
        return static_cast<la_ssize_t>(size);
    };
    archive* const writer = archive_write_new();
    bool failed = archive_write_set_format_by_name(writer, format) < 0 ||
                  (filter != nullptr && archive_write_add_filter_by_name(writer, filter) < 0) ||
                  archive_write_set_bytes_per_block(writer, 0) < 0 ||
                  archive_write_open(writer, &bytes, nullptr, append, nullptr) < 0;
    for (const auto& [name, contents] : members) {
        archive_entry* const entry = archive_entry_new();
        archive_entry_set_pathname(entry, name.c_str());
        archive_entry_set_filetype(entry, name.ends_with('/') ? AE_IFDIR : AE_IFREG);
        archive_entry_set_size(entry, static_cast<la_int64_t>(contents.size()));
        failed = failed || archive_write_header(writer, entry) < ARCHIVE_WARN ||
                 archive_write_data(writer, contents.data(), contents.size()) < 0;
        archive_entry_free(entry);
    }
    if (archive_write_close(writer) < 0) failed = true;  // Freeing alone leaks after a failure.
    if (archive_write_free(writer) < 0 || failed) throw std::runtime_error("libarchive cannot write this");
    return bytes;
}

inline std::string compressed(const std::string& bytes, const char* filter = "gzip") {
    return archive_of({{"data", bytes}}, "raw", filter);
}

}  // namespace krylith::test
