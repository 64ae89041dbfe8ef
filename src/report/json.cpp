#include "report/json.h"

#include <nlohmann/json.hpp>

namespace opfit {

struct Json::Data {
  nlohmann::ordered_json value;
};

Json::Json() : data_(std::make_unique<Data>()) {}
Json::Json(bool value) : Json() { data_->value = value; }
Json::Json(double value) : Json() { data_->value = value; }
Json::Json(int64_t value) : Json() { data_->value = value; }
Json::Json(std::string value) : Json() { data_->value = std::move(value); }
Json::Json(const Json& other) : Json() { data_->value = other.data_->value; }
Json::~Json() = default;

Json& Json::operator=(const Json& other) {
  data_->value = other.data_->value;
  return *this;
}

Json Json::object(std::initializer_list<Member> members) {
  Json result;
  result.data_->value = nlohmann::ordered_json::object();
  for (const Member& member : members) result.set(member.key, member.value);
  return result;
}

Json Json::array() {
  Json result;
  result.data_->value = nlohmann::ordered_json::array();
  return result;
}

void Json::push(const Json& item) { data_->value.push_back(item.data_->value); }

void Json::set(const std::string& key, const Json& value) { data_->value[key] = value.data_->value; }

std::string Json::dump() const {
  return data_->value.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace opfit
