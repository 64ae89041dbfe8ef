#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

namespace opfit {

// A JSON value to be printed: Json::object({{"match", true}, {"outputs", Json::list(outputs)}}).
class Json {
 public:
  struct Member;

  Json();  // null
  Json(bool value);
  Json(double value);  // null unless finite
  Json(int64_t value);
  Json(int value) : Json(int64_t{value}) {}
  Json(std::string value);
  Json(const char* value) : Json(std::string(value)) {}
  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  static Json object(std::initializer_list<Member> members);
  static Json array();
  // Of values that a constructor takes, or that have a to_json().
  template <class T>
  static Json list(const std::vector<T>& items) {
    Json result = array();
    for (const T& item : items) {
      if constexpr (std::convertible_to<T, Json>) {
        result.push(item);
      } else {
        result.push(to_json(item));
      }
    }
    return result;
  }

  void push(const Json& item);
  void set(const std::string& key, const Json& value);
  std::string dump() const;  // indented, with a final newline; bytes that are not UTF-8 are replaced

 private:
  struct Data;
  std::unique_ptr<Data> data_;
};

struct Json::Member {
  std::string key;
  Json value;
};

}  // namespace opfit
