/* The hot loops of a search. */
#ifndef LUCL_SEARCH_H
#define LUCL_SEARCH_H

#include "../base/base.h"

/* The most parameters that a search space may have. */
enum { LUCL_MAX_PARAMETERS = 256 };

#endif
