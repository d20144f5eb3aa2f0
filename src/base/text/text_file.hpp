#pragma once

// What all readers of text files have in common. Refusals are BadInput, with the file and the cause.

#include <new>
#include <string>
#include <string_view>

namespace mrc {

// The whole of a file that a person wrote.
std::string read_text_file(const std::string& path, size_t largest = 64 << 20);

// Text has no zero bytes. All else is for its parser to judge.
void require_plain_text(std::string_view text, std::string_view file_name);
std::string_view without_byte_order_mark(std::string_view text);

[[noreturn]] void refuse_for_memory(std::string_view file_name);

// Returns read(). A file within its limits can still be too much for a small machine or for `ulimit -v`.
template <class Read>
auto read_within_memory(std::string_view file_name, const Read& read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    refuse_for_memory(file_name);
  }
}

}  // namespace mrc
