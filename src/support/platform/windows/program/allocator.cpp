// With the system's heap, large graphs take much longer.
#include <mimalloc-new-delete.h>
