#!/bin/sh
# From a C program to its tuned run, in the current folder. Usage: [LUCL=build/lucl] run.sh [SIDE [STEPS]]
set -ex
lucl=${LUCL:-lucl}
cc -O2 "$(dirname "$0")/heat.c" -lOpenCL -o heat
"$lucl" profile -o heat.html -- ./heat "$@"
"$lucl" capture --kernel spread -o captured -- ./heat "$@"
"$lucl" tune -o heat.tuned -- ./heat "$@"
"$lucl" run --tuned heat.tuned -- ./heat "$@"
