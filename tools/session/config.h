#pragma once

#include "tools/session/recipes.h"
