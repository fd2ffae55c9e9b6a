#!/bin/sh
# Runs a command with its standard error on standard output, and fails unless it exits with the given status.
# usage: exits.sh STATUS COMMAND...
expected=$1
shift
"$@" 2>&1
actual=$?
[ "$actual" -eq "$expected" ] && exit 0
echo "the exit status is $actual, not $expected" >&2
exit 1
