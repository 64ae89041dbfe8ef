#include "formats/keras/hdf5.h"

#include <hdf5.h>
#include <hdf5_hl.h>

#include <cstring>

#include "formats/common/json.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/platform/isolated.h"

// Damaged files can crash or hang the HDF5 library. So it runs in a process of its own, which sends back a listing of
// the file. Most datasets are listed by their offset, and become views.
namespace opfit::keras {
namespace {

constexpr int kMostSeconds = 10;
constexpr int64_t kBytesPerFurtherSecond = int64_t{1} << 23;
constexpr int64_t kMostExpansion = 100;
constexpr int64_t kFreeExpansionBytes = int64_t{1} << 26;
constexpr int kDeepestGroup = 4 * limits::kNesting;

// Holds an identifier of any kind.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) { require(id >= 0, "its HDF5 data is damaged or cut short"); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

void check(int64_t status) { require(status >= 0, "its HDF5 data is damaged or cut short"); }

DType dtype_of_elements(hid_t type) {
  const size_t size = H5Tget_size(type);
  if (H5Tget_class(type) == H5T_FLOAT && size == 2 && H5Tget_ebias(type) == 15 && H5Tget_order(type) == H5T_ORDER_LE) {
    return DType::float16;
  }
  const std::pair<hid_t, DType> known[] = {{H5T_IEEE_F32LE, DType::float32},
                                           {H5T_IEEE_F64LE, DType::float64},
                                           {H5T_STD_I32LE, DType::int32},
                                           {H5T_STD_I64LE, DType::int64}};
  for (const auto& [stored, dtype] : known) {
    if (H5Tequal(type, stored) > 0) return dtype;
  }
  decline("its elements are not little-endian floats, int32 or int64");
}

class Lister {
 public:
  explicit Lister(Bytes bytes) : bytes_(bytes), bytes_left_(kFreeExpansionBytes + kMostExpansion * std::ssize(bytes)) {}

  Json list() {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    H5PLset_loading_state(0);
    const Handle file(H5LTopen_file_image(const_cast<std::byte*>(bytes_.data()), bytes_.size(),
                                          H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE));
    list_group(Handle(H5Gopen2(file, "/", H5P_DEFAULT)), "", 0);
    return std::move(listing_);
  }

 private:
  void spend(int64_t count, int64_t size) {
    require(count >= 0 && size > 0 && count <= std::min(bytes_left_, limits::kTensorBytes) / size,
            "it expands to more than {} times the file's size", kMostExpansion);
    bytes_left_ -= count * size;
  }

  Strings texts_of(hid_t attribute, hid_t type) {
    const int64_t count = H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute)));
    const size_t width = H5Tget_size(type);
    spend(count, static_cast<int64_t>(width + sizeof(std::string)));
    Strings texts;
    if (count == 0) return texts;
    if (H5Tis_variable_str(type) > 0) {
      std::vector<char*> pointers(count);
      check(H5Aread(attribute, type, static_cast<void*>(pointers.data())));
      for (char* text : pointers) {
        texts.emplace_back(text != nullptr ? text : "");
        H5free_memory(text);
      }
      return texts;
    }
    std::string all(count * width, '\0');
    check(H5Aread(attribute, type, all.data()));
    for (size_t at = 0; at < all.size(); at += width) texts.emplace_back(&all[at], strnlen(&all[at], width));
    return texts;
  }

  Json attributes_of(hid_t group) {
    Strings names;
    const auto note = [](hid_t, const char* name, const H5A_info_t*, void* list) {
      static_cast<Strings*>(list)->emplace_back(name);
      return herr_t{0};
    };
    check(H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names));
    Json attributes = Json::object();
    for (const std::string& name : names) {
      const Handle attribute(H5Aopen(group, name.c_str(), H5P_DEFAULT));
      const Handle type(H5Aget_type(attribute));
      if (H5Tget_class(type) == H5T_STRING) attributes[name] = texts_of(attribute, type);
    }
    return attributes;
  }

  Json describe(hid_t dataset) {
    const Handle creation(H5Dget_create_plist(dataset));
    const H5D_layout_t layout = H5Pget_layout(creation);
    require(H5Pget_external_count(creation) == 0 && layout != H5D_VIRTUAL, "its data is stored in another file");
    const Handle type(H5Dget_type(dataset));
    const Handle space(H5Dget_space(dataset));
    std::array<hsize_t, H5S_MAX_RANK> sizes{};
    const int rank = H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
    check(rank);
    const Ints shape(sizes.begin(), sizes.begin() + rank);
    const DType dtype = dtype_of_elements(type);
    Json entry{{"dtype", static_cast<int>(dtype)}, {"shape", shape}};
    const haddr_t offset = layout == H5D_CONTIGUOUS ? H5Dget_offset(dataset) : HADDR_UNDEF;
    if (offset != HADDR_UNDEF) {
      entry["offset"] = offset;
      return entry;
    }
    const int64_t count = element_count(shape);
    spend(count, byte_size(dtype));
    std::vector<uint8_t> data(count * byte_size(dtype));
    require(count == 0 || H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data.data()) >= 0,
            "its data is damaged, or compressed with a plugin");
    entry["data"] = Json::binary(std::move(data));
    return entry;
  }

  void list_group(hid_t group, const std::string& path, int depth) {
    require(depth <= kDeepestGroup, "its HDF5 groups are nested more than {} deep", kDeepestGroup);
    listing_["groups"][path] = attributes_of(group);
    std::vector<std::pair<std::string, H5L_type_t>> links;
    const auto note = [](hid_t, const char* name, const H5L_info_t* link, void* list) {
      static_cast<decltype(links)*>(list)->emplace_back(name, link->type);
      return herr_t{0};
    };
    check(H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &links));
    for (const auto& [name, kind] : links) {
      if (depth == 0 && (name == "optimizer" || name == "optimizer_weights")) continue;
      std::string inner = path.empty() ? name : fmt::format("{}/{}", path, name);
      std::ranges::replace(inner, '\\', '/');
      spend(1, std::ssize(inner) + 256);
      if (kind != H5L_TYPE_HARD) {
        listing_["datasets"][inner] = {{"fault", "it is a link to another object or file"}};
        continue;
      }
      const Handle object(H5Oopen(group, name.c_str(), H5P_DEFAULT));
      if (H5Iget_type(object) == H5I_GROUP) list_group(object, inner, depth + 1);
      if (H5Iget_type(object) != H5I_DATASET) continue;
      try {
        listing_["datasets"][inner] = describe(object);
      } catch (const Refusal& fault) {  // it matters only if a layer needs this dataset
        listing_["datasets"][inner] = {{"fault", fault.what()}};
      }
    }
  }

  Bytes bytes_;
  int64_t bytes_left_;
  Json listing_{{"groups", Json::object()}, {"datasets", Json::object()}};
};

std::vector<uint8_t> packed_listing(Bytes bytes) try {
  return Json::to_msgpack(Lister(bytes).list());
} catch (const Refusal& fault) {
  return Json::to_msgpack({{"fault", fault.what()}});
}

const IsolatedWork kListing("hdf5-listing", packed_listing);

Json listing_of(Bytes bytes) {
  const auto packed =
      run_isolated(kListing, bytes, kMostSeconds + static_cast<int>(std::ssize(bytes) / kBytesPerFurtherSecond));
  if (!packed) decline("its HDF5 data is damaged");
  // As chars, since the library's reader needs a char_traits, which libc++ has for no unsigned type.
  Json listing = Json::from_msgpack(std::string_view(reinterpret_cast<const char*>(packed->data()), packed->size()));
  if (listing.contains("fault")) decline("{}", listing["fault"].get<std::string>());
  return listing;
}

Tensor tensor_of(const Json& entry, Bytes file, const std::shared_ptr<const void>& owner) {
  const auto dtype = static_cast<DType>(entry.at("dtype").get<int>());
  const Ints shape = entry.at("shape").get<Ints>();
  if (entry.contains("data"))
    return Tensor::copy_of(dtype, shape, std::as_bytes(std::span(entry["data"].get_binary())));
  const auto offset = entry.at("offset").get<uint64_t>();
  const uint64_t count = element_count(shape);
  require(offset <= file.size() && count <= (file.size() - offset) / byte_size(dtype),
          "its HDF5 data is damaged or cut short");
  return Tensor::view(dtype, shape, file.subspan(offset, count * byte_size(dtype)), owner);
}

}  // namespace

Hdf5File::Hdf5File(Bytes bytes, const std::shared_ptr<const void>& owner) {
  const Json listing = listing_of(bytes);
  listing.at("groups").get_to(groups_);
  for (const auto& item : listing.at("datasets").items()) {
    const Json& entry = item.value();
    datasets_[item.key()] = entry.contains("fault") ? Dataset{.fault = entry["fault"].get<std::string>()}
                                                    : Dataset{.tensor = tensor_of(entry, bytes, owner)};
  }
}

Strings Hdf5File::texts(const std::string& group, const std::string& attribute) const {
  const auto found = groups_.find(group);
  return found != groups_.end() && found->second.contains(attribute) ? found->second.at(attribute) : Strings();
}

Tensor Hdf5File::dataset(const std::string& path) const {
  const auto found = datasets_.find(path);
  require(found != datasets_.end(), "the weights \"{}\" are missing", path);
  require(found->second.fault.empty(), "the weights \"{}\" cannot be read: {}", path, found->second.fault);
  return found->second.tensor;
}

}  // namespace opfit::keras
