#include "api/errors.h"

#include <filesystem>

#include "compile/report.h"
#include "support/interrupt.h"

namespace opfit {

void rethrow_as_error() {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const Blocked& blocked) {
    throw Error(Error::Cause::refused, blocked.what(), describe(blocked.problems));
  } catch (const Refusal& refusal) {
    throw Error(Error::Cause::refused, refusal.what());
  } catch (const BadInput& fault) {
    throw Error(Error::Cause::bad_input, fault.what());
  } catch (const std::filesystem::filesystem_error& fault) {
    throw Error(Error::Cause::bad_input, fmt::format("{}: {}", fault.path1().string(), fault.code().message()));
  } catch (const Interrupted& stop) {
    throw Error(Error::Cause::refused, stop.what());
  } catch (const std::bad_alloc&) {
    throw Error(Error::Cause::refused, "there is not enough memory for this model");
  } catch (const std::exception& fault) {
    throw Error(Error::Cause::refused, fmt::format("internal error, please report it: {}", fault.what()));
  }
}

}  // namespace opfit
