# Compilers, linkers and build tools for C and C++. To run what they build, also declare
# $WORKSPACE/ or the build directory.
version: 1
name: c-build
description: Compilers, linkers and build tools for C and C++.

include: [shell]  # recipes are shell commands

exec:
  allow: [
    make, cmake, ctest, cpack, ninja, pkg-config,
    cc, c++, cpp, gcc, g++, clang, clang++,
    as, ld, ld.bfd, ld.gold, ld.lld, ar, ranlib, nm, strip, objcopy, objdump, readelf, llvm-strip,
    # the compiler proper, which gcc starts
    /usr/lib/gcc/, /usr/libexec/gcc/,
  ]
