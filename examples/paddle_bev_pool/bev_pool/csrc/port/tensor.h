// Paddle's tensor API, and the helpers that this port needs beside it.
#pragma once

#include "paddle/extension.h"
#include "port/call.h"
#include "port/copy.h"
#include "port/core.h"
#include "port/device.h"
#include "port/dispatch.h"
#include "port/dtype.h"
#include "port/elementwise.h"
#include "port/glue.h"
#include "port/indexing.h"
#include "port/lists.h"
#include "port/reduce.h"
#include "port/runtime.h"
#include "port/sort.h"
#include "port/view.h"
