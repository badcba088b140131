#!/usr/bin/env bash
# serve.sh PORT CORES: the API on the machine's first cores, with four workers for each.
port=$1
. ../common/servers.sh
taskset -pc "0-$(($2 - 1))" $$
$as_user php prepare.php

export TOKEN_KEY=$SRANDOM$SRANDOM$SRANDOM$SRANDOM
start_fpm $(($2 * 4))
wait -n # for the first server to end
