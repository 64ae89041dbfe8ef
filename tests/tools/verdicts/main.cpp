// verdicts REFERENCE MODEL...
// Prints what default verification says of each model: "verified", "differs" or "unknown". It is `opfit compare`
// without the search for the wrong layer, which would take most of the time.

#include <cstdio>

#include "verify/comparer.h"
#include "verify/port_pairing.h"

int main(int count, char** words) {
  using namespace opfit;
  const ModelUnderTest reference = load_for_test(words[1]);
  for (const char* path : std::span(words, count).subspan(2)) {
    const ModelUnderTest tested = load_for_test(path);
    const IoMap io_map = pair_ports(reference, tested);
    Comparer comparer(reference, tested, io_map, {});
    comparer.record();
    const Comparison found = comparer.compare();
    std::puts(!found.match ? "differs" : found.conclusive ? "verified" : "unknown");
  }
}
