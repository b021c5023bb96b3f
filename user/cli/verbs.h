/* Each verb is a file here and a row in main.c's table. */
#pragma once

#include "cli/cli.h"
