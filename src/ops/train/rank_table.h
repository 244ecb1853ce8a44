#pragma once

#include "ops/train/world.h"

/* Fails unless ge.exec.rankId and the file in ge.exec.rankTableFile, where they are given, describe this world. */
GEStatus check_rank_options(const Options *options, World world);
