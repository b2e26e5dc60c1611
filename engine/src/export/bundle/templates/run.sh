#!/bin/sh
# Runs the pipeline from any folder. Arguments go to `weir run`, as in: ./run --set NAME=VALUE
set -eu
script=$(readlink -f -- "$0" 2>/dev/null) || script=$0
case $script in
*/*) here=${script%/*} ;;
*) here=. ;;
esac
${state}exec "$here/bin/weir" run "$here"/${quoted_file} "$@"
