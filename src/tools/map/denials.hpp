#pragma once

// Keeps the mapper's entries in the denylists of a site's devices. An operator's entries are left alone.

#include <functional>
#include <set>
#include <string>

#include "fabric/mapper/mapper.hpp"
#include "tools/map/site.hpp"

namespace mrc::map {

class Denials {
 public:
  using Say = std::function<void(const std::string&)>;

  // Throws Error if the lists cannot be written.
  Denials(const Site& site, Say say);

  // Returns once running QPs obey. Entries from an earlier run stay until the mapper vouches for their parts.
  void update(const mapper::Mapper& mapper);
  const std::set<std::string>& denied() const { return denied_; }

 private:
  bool is_stale(const std::string& entry, const mapper::Mapper& mapper) const;

  const Site& site_;
  Say say_;
  std::set<std::string> inherited_;
  std::set<std::string> asked_;
  std::set<std::string> denied_;
};

}  // namespace mrc::map
