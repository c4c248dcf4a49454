// JSON from files that anyone may have written.
#pragma once

#include <nlohmann/json.hpp>

#include "wildsplat/error.h"

namespace wildsplat {

using Json = nlohmann::json;

// Refuses deep nesting, since copying a value recurses through it.
inline Json parse_json(std::string_view text) {
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > 32)
      throw Error("Its JSON is nested too deeply, so it is damaged. Export it again.");
    return true;
  });
}

// A count or a size. The library would cast any number, and that is undefined for a large one.
inline int64_t whole(const Json& value) {
  if (!value.is_number_integer() || value.get<int64_t>() < 0) {
    throw Error("Its JSON has ", value.is_number() ? value.dump() : value.type_name(),
                " in place of a count, so it is damaged. Export it again.");
  }
  return value.get<int64_t>();
}

}  // namespace wildsplat
