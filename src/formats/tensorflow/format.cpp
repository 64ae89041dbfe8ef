#include "formats/tensorflow/tensorflow.h"

namespace opfit::tensorflow {

constinit const Format kFormat{.dialect = kDialect, .extension = ".pb"};

}  // namespace opfit::tensorflow
