// Some builds of MinGW expand * and ? in arguments to the names of files. Here they belong to patterns of layers, to
// dynamic sizes, and to paths that start with \\?\.
extern "C" {
int _dowildcard = 0;
}
