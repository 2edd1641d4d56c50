// The common parts of cub. Results are cub's; its algorithms and its temporary storage are unused.
#pragma once

#include "cub/block.h"
#include "cub/device.h"
#include "cub/iterators.h"
#include "cub/sort.h"
#include "cub/warp.h"
