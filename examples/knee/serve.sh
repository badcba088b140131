#!/usr/bin/env bash
# serve.sh PORT [WAL_MODE]: Tarantool's wal_mode is none, write or fsync. Without one, no database.
port=$1
. ../common/servers.sh

if [ $# -gt 1 ]; then
    export WAL_MODE=$2
    $as_user tarantool database.lua &
fi
start_fpm 16
wait -n # for the first server to end
