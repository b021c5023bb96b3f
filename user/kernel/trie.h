#pragma once

#include <stddef.h>

/* Removes every entry whose key starts with the first `size` bytes of `start`, its prefix length
 * aside. It costs as much as there are such entries, however full the trie is. */
int trie_remove(int trie, size_t key_size, const void *start, size_t size);
