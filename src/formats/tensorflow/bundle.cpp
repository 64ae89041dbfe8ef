#include "formats/tensorflow/bundle.h"

#include <snappy.h>

#include <cstring>

#include "formats/common/wire_reader.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/read_tensor.h"
#include "support/error.h"

namespace opfit::tensorflow {
namespace {

using Entries = std::vector<std::pair<std::string, std::string>>;

uint64_t take_varint(std::string_view& text) {
  const char* at = text.data();
  const uint64_t value = protozero::decode_varint(&at, at + text.size());
  text.remove_prefix(at - text.data());
  return value;
}

std::string_view take(std::string_view& text, uint64_t size) {
  require(size <= text.size(), "it is cut short");
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

// A sorted table in LevelDB's format: blocks of entries, a block that points to those, and a footer.
class Table {
 public:
  explicit Table(std::string_view file) : file_(file) {}

  std::map<std::string, std::string> entries() {
    constexpr size_t kFooterSize = 48;
    constexpr std::string_view kMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
    require(file_.size() >= kFooterSize && file_.ends_with(kMagic), "it is damaged or cut short");
    std::string_view footer = file_.substr(file_.size() - kFooterSize);
    take_varint(footer);  // the offset and size of a block that bundles do not use
    take_varint(footer);
    std::map<std::string, std::string> all;
    for (const auto& [last_key, pointer] : entries_at(footer)) {
      for (auto& entry : entries_at(pointer)) all.insert(std::move(entry));
    }
    return all;
  }

 private:
  // Compression, shared prefixes and repeated pointers all let a small file stand for much more.
  void spend(uint64_t bytes) {
    constexpr uint64_t kMostBytes = uint64_t{1} << 28;
    require(bytes <= kMostBytes - spent_, "it unpacks to more than {} bytes", kMostBytes);
    spent_ += bytes;
  }

  std::string block_at(std::string_view pointer) {
    std::string_view rest = file_;
    take(rest, take_varint(pointer));
    const std::string_view stored = take(rest, take_varint(pointer));
    const char compression = take(rest, 1)[0];
    spend(stored.size());
    if (compression == 0) return std::string(stored);
    size_t size = 0;
    require(compression == 1 && snappy::GetUncompressedLength(stored.data(), stored.size(), &size),
            "a block has an unknown compression");
    spend(size);
    std::string block;
    require(snappy::Uncompress(stored.data(), stored.size(), &block), "a compressed block is damaged");
    return block;
  }

  Entries entries_at(std::string_view pointer) {
    const std::string block = block_at(pointer);
    uint32_t restarts = 0;
    require(block.size() >= sizeof restarts, "a block is too short");
    std::memcpy(&restarts, &block[block.size() - sizeof restarts], sizeof restarts);
    const uint64_t trailer = (uint64_t{restarts} + 1) * sizeof restarts;
    require(trailer <= block.size(), "a block is too short");

    Entries entries;
    std::string key;
    for (std::string_view rest(block.data(), block.size() - trailer); !rest.empty();) {
      const uint64_t shared = take_varint(rest);
      const uint64_t unshared = take_varint(rest);
      const uint64_t value_size = take_varint(rest);
      require(shared <= key.size(), "a key is damaged");
      key.resize(shared);
      key += take(rest, unshared);
      spend(key.size() + sizeof(Entries::value_type));
      entries.emplace_back(key, take(rest, value_size));
    }
    return entries;
  }

  std::string_view file_;
  uint64_t spent_ = 0;
};

}  // namespace

Bundle::Bundle(Path model) : model_(std::move(model)) {
  const MappedFile index = open("variables/variables.index");
  report_damage(index, "an index of variables", [&] {
    entries_ = Table(index.text()).entries();
    for (WireReader in(entries_[""]); in.next();) {
      if (in.field() == BundleHeaderField::shard_count) shard_count_ = in.integer();
      if (in.field() == BundleHeaderField::endianness) require(in.integer() == 0, "its numbers are big-endian");
    }
  });
}

MappedFile Bundle::open(const std::string& name) {
  const Path path = model_.parent_path() / name;
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) {
    bad_input("{} is missing; a SavedModel needs its whole folder", path.string());
  }
  if (!belongs_with(path, model_)) bad_input("{} leads out of the model's folder", path.string());
  files_.push_back(name);
  return MappedFile(path);
}

Tensor Bundle::at(const std::string& key) {
  require(entries_.contains(key), "variables.index has no value for \"{}\"", key);
  DType dtype = DType::unknown;
  Ints shape;
  int64_t shard = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  for (WireReader in(entries_.at(key)); in.next();) {
    switch (in.field()) {
      case BundleEntryField::dtype:
        dtype = dtype_with_code(in.integer());
        break;
      case BundleEntryField::shape:
        shape = read_shape(in.bytes()).value_or(Ints{-1});
        break;
      case BundleEntryField::shard:
        shard = in.integer();
        break;
      case BundleEntryField::offset:
        offset = in.integer();
        break;
      case BundleEntryField::size:
        size = in.integer();
        break;
      case BundleEntryField::slices:
        decline("\"{}\" is stored in slices; freeze the model first", key);
      default:
        break;
    }
  }
  require(dtype != DType::unknown && dtype != DType::opaque, "\"{}\" does not hold numbers", key);
  if (!shards_.contains(shard)) {
    shards_.emplace(shard, open(fmt::format("variables/variables.data-{:05}-of-{:05}", shard, shard_count_)));
  }
  const MappedFile& data = shards_.at(shard);
  Tensor tensor;
  report_damage(data, "the data of variables",
                [&] { tensor = stored_tensor(dtype, shape, data.range(offset, size), data.mapping()); });
  return tensor;
}

}  // namespace opfit::tensorflow
